/* The ops that Go's arm64 instructions become. It runs on any processor. */
#include "runtime/go/machine_code.h"
#include "testing.h"

#define ENTRY 0x400000

static GArray *reduced(const uint32_t *code, size_t size)
{
	const struct go_function function = {ENTRY, ENTRY + size, .open_defers = 1};
	GArray *ops = scoped(array_new(sizeof(struct op), NULL), (GDestroyNotify)g_array_unref);

	go_reduce_code(&function, (const uint8_t *)code, size, ops);
	return ops;
}

static const struct op *only(const GArray *ops, enum op_kind kind)
{
	const struct op *found = NULL;

	for_each_element(const struct op, op, ops) {
		assert_false(found && op->kind == kind);
		found = op->kind == kind ? op : found;
	}
	assert_non_null(found);
	return found;
}

TEST(a_loop_of_exclusive_instructions_is_one_atomic_op)
{
	/* 1: ldaxr w27, [x2]; cmp w27, w3; b.ne 2f; stlxr w27, w4, [x2]; cbnz x27, 1b; 2: ret */
	const uint32_t code[] = {0x885ffc5b, 0x6b03037f, 0x54000061,
				 0x881bfc44, 0xb5ffff9b, 0xd65f03c0};
	const GArray *ops = reduced(code, sizeof(code));

	assert_int_equal(only(ops, OP_ATOMIC)->to.base, 2);
	for_each_element(const struct op, op, ops)
		assert_false(op->kind >= OP_JUMP && op->kind < OP_RETURN);
}

TEST(a_bit_that_skips_one_deferred_call_is_trusted)
{
	/* tbz w0, 0, 1f; strb wzr, [sp, 30]; ldr x26, [sp, 48]; ldr x0, [x26]; blr x0; 1: ret */
	const uint32_t code[] = {0x360000a0, 0x39007bff, 0xf9401bfa,
				 0xf9400340, 0xd63f0000, 0xd65f03c0};

	assert_int_equal(only(reduced(code, sizeof(code)), OP_TEST)->from.kind, OPERAND_NUMBER);
}

TEST(a_bool_before_an_early_return_is_not)
{
	/* tbz w0, 0, 1f; strb wzr, [sp, 30]; ldr x0, [x26]; blr x0; ret; 1: ret */
	const uint32_t code[] = {0x360000a0, 0x39007bff, 0xf9400340,
				 0xd63f0000, 0xd65f03c0, 0xd65f03c0};

	assert_int_equal(only(reduced(code, sizeof(code)), OP_TEST)->from.kind, OPERAND_REGISTER);
}

TEST(a_switch_jumps_through_its_table)
{
	/* ldr x27, [x7, x6, lsl 3]; br x27 */
	const uint32_t code[] = {0xf86678fb, 0xd61f0360};
	const struct operand table = only(reduced(code, sizeof(code)), OP_JUMP)->to;

	assert_int_equal(table.kind, OPERAND_MEMORY);
	assert_int_equal(table.base, 7);
	assert_int_equal(table.index, 6);
}

TEST(a_pair_that_replaces_its_base_loads_that_last)
{
	/* ldp x0, x1, [x0, 16] */
	const uint32_t code[] = {0xa9410400};
	const struct op *ops = (const struct op *)(void *)reduced(code, sizeof(code))->data;

	assert_int_equal(ops[0].to.base, 1);
	assert_int_equal(ops[0].from.number, 24);
	assert_int_equal(ops[1].to.base, 0);
	assert_int_equal(ops[1].from.number, 16);
}

static void check_operand(const struct operand *operand)
{
	if (operand->kind == OPERAND_REGISTER)
		assert_in_range(operand->base, 0, REGISTER_COUNT - 1);
	if (operand->kind == OPERAND_MEMORY) {
		assert_in_range(operand->base + 1, 0, REGISTER_COUNT);
		assert_in_range(operand->index + 1, 0, REGISTER_COUNT);
	}
}

TEST(any_word_makes_an_op_and_names_no_other_register)
{
	const size_t count = 200000;
	uint32_t *code = scoped(g_new(uint32_t, count), g_free);
	uint32_t next = 0;

	for (size_t i = 0; i < count; i++)
		code[i] = (uint32_t)hash_mix(hash_mix(0, i), i);

	const GArray *ops = reduced(code, count * sizeof(*code));

	for_each_element(const struct op, op, ops) {
		assert_true(op->offset == next || op->offset + sizeof(*code) == next);
		next = op->offset + sizeof(*code);
		check_operand(&op->to);
		check_operand(&op->from);
	}
	assert_int_equal(next, count * sizeof(*code));
}
