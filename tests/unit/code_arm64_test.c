/* Decoding arm64, and unwinding it without tables, on assembled code. It runs on any processor. */
#include "symbols/code.h"
#include "symbols/instruction_arm64.h"
#include "testing.h"

#define CODE 0x400000
#define STACK 0x7000
/* The code begins with padding and a call of the function under test, which follows. */
#define RETURN_ADDRESS (CODE + 16)
#define FUNCTION (CODE + 32)
#define SIGNATURE (0x5bULL << 48)
#define SIGNAL_REGS_SLOT 39

struct core {
	uint32_t instructions[32];
	uint64_t words[80];
	struct code_source source;
	struct stack_copy stack;
	struct unwind_state state;
};

struct listing {
	const char *assembly;
	const char *hex;
};

static size_t read_instruction(void *context, remote_addr address, void *out, size_t size)
{
	const struct core *core = context;
	uint64_t index = (address - CODE) / size;

	if (index >= G_N_ELEMENTS(core->instructions))
		return 0;
	*(uint32_t *)out = core->instructions[index];
	return size;
}

static struct core *core_at(const char *hex)
{
	struct core *core = scoped(g_new0(struct core, 1), g_free);
	uint32_t *next = &core->instructions[(FUNCTION - CODE) / 4];

	core->instructions[(RETURN_ADDRESS - CODE) / 4 - 1] = 0x94000005; /* bl */
	for (char *rest = (char *)hex; *rest;)
		*next++ = g_ascii_strtoull(rest, &rest, 16);
	core->source = (struct code_source){read_instruction, core};
	core->stack = (struct stack_copy){STACK, (uint8_t *)core->words, sizeof(core->words)};
	core->state = (struct unwind_state){
		.regs = {[USER_PC] = FUNCTION, [USER_SP] = STACK, [USER_FP] = STACK + 32}};
	return core;
}

static struct core *core_in_leaf(const char *hex)
{
	struct core *core = core_at(hex);

	core->state.regs[USER_LR] = RETURN_ADDRESS;
	core->state.interrupted = true;
	return core;
}

static bool steps(struct core *core)
{
	return step_by_epilogue(&core->source, &core->stack, &core->state) == STEP_DONE;
}

static bool is_at(const struct core *core, remote_addr pc, remote_addr stack_pointer)
{
	return core->state.regs[USER_PC] == pc && core->state.regs[USER_SP] == stack_pointer;
}

TEST(each_usual_epilogue_leads_to_the_caller_without_its_signature)
{
	static const struct {
		const char *assembly;
		const char *hex;
		size_t return_slot;
		size_t frame_bytes;
	} cases[] = {
		{"ldp x29, x30, [sp], 32; ret", "a8c27bfd d65f03c0", 1, 32},
		{"ldr x30, [sp], 16; ret", "f84107fe d65f03c0", 0, 16},
		{"ldr x30, [sp, 24]; add sp, sp, 48; ret", "f9400ffe 9100c3ff d65f03c0", 3, 48},
		{"ldp x19, x30, [sp, 16]; add sp, sp, 1, lsl 12; ret", "a9417bf3 914007ff d65f03c0",
		 3, 4096},
		{"mov sp, x29; ldp x29, x30, [sp], 16; ret", "910003bf a8c17bfd d65f03c0", 5, 48},
		{"sub sp, x29, 16; ldur x30, [sp, 8]; ret", "d10043bf f84083fe d65f03c0", 3, 16},
		{"ldp d8, d9, [sp], 16; ldr x30, [sp], 16; ret", "6cc127e8 f84107fe d65f03c0", 2,
		 32},
		{"ldp q8, q9, [sp], 32; ldr x30, [sp], 16; ret", "acc127e8 f84107fe d65f03c0", 4,
		 48},
		{"blr x1; ldr x30, [sp], 16; autiasp; ret", "d63f0020 f84107fe d50323bf d65f03c0",
		 0, 16},
		{"ldr x30, [sp], 16; retaa", "f84107fe d65f0bff", 0, 16},
		{"ldr x30, [sp], 16; br x16", "f84107fe d61f0200", 0, 16},
		{"cbz x0, 1f; brk 0; 1: ldr x30, [sp], 16; ret",
		 "b4000040 d4200000 f84107fe d65f03c0", 0, 16},
		{"tbnz x0, 40, 1f; udf 0; 1: ldr x30, [sp], 16; ret",
		 "b7400040 00000000 f84107fe d65f03c0", 0, 16},
		{"1: b.eq 2f; b 1b; 2: ldr x30, [sp], 16; ret",
		 "54000040 17ffffff f84107fe d65f03c0", 0, 16},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct core *core = core_at(cases[i].hex);

		core->words[cases[i].return_slot] = RETURN_ADDRESS | SIGNATURE;
		if (!steps(core) || !is_at(core, RETURN_ADDRESS, STACK + cases[i].frame_bytes))
			fail_msg("%s", cases[i].assembly);
	}
}

TEST(the_link_register_leads_on_only_from_an_interrupted_frame)
{
	static const struct listing cases[] = {
		{"svc 0; ret", "d4000001 d65f03c0"},
		{"sub sp, sp, 32; add sp, sp, 32; ret", "d10083ff 910083ff d65f03c0"},
		{"stp x29, x30, [sp, -16]!; blr x1; ldp x29, x30, [sp], 16; ret",
		 "a9bf7bfd d63f0020 a8c17bfd d65f03c0"},
		{"str x30, [sp, 8]; bl .; ldr x30, [sp, 8]; ret",
		 "f90007fe 94000000 f94007fe d65f03c0"},
		{"adrp x16, .; ldr x17, [x16, 8]; br x17", "90000010 f9400611 d61f0220"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct core *leaf = core_in_leaf(cases[i].hex), *outer = core_in_leaf(cases[i].hex);

		outer->state.interrupted = false;
		if (!steps(leaf) || !is_at(leaf, RETURN_ADDRESS, STACK) ||
		    leaf->state.interrupted || leaf->state.regs[USER_FP] != STACK + 32 ||
		    steps(outer))
			fail_msg("%s", cases[i].assembly);
	}
}

TEST(code_that_cannot_be_followed_changes_nothing)
{
	static const struct listing cases[] = {
		{"blr x1; ret", "d63f0020 d65f03c0"},
		{"br x3", "d61f0060"},
		{"ret x1", "d65f0020"},
		{"b .", "14000000"},
		{"add sp, sp, x12; ret", "8b2c63ff d65f03c0"},
		{"and sp, x9, -64; ret", "927ae53f d65f03c0"},
		{"mov sp, x19; ret", "9100027f d65f03c0"},
		{"ldr x30, [sp, 8]; ret", "f94007fe d65f03c0"},
		{"ldr x30, [sp, 4088]; ret", "f947fffe d65f03c0"},
		{"sub sp, sp, 16; ret", "d10043ff d65f03c0"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct core *core = core_in_leaf(cases[i].hex);

		core->words[1] = RETURN_ADDRESS + 4; /* it follows no call */
		if (steps(core) || !is_at(core, FUNCTION, STACK))
			fail_msg("%s", cases[i].assembly);
	}
}

TEST(a_signal_frame_gives_back_every_register)
{
	struct core *core = core_at("d2801168 d4000001"); /* mov x8, 139; svc 0 */

	for (size_t number = 0; number < USER_REG_COUNT; number++)
		core->words[SIGNAL_REGS_SLOT + number] = 100 + number;
	assert_true(code_ends_signal(&core->source, FUNCTION));
	assert_false(code_ends_signal(&core->source, FUNCTION + 4));
	assert_true(steps(core));
	assert_true(core->state.interrupted);
	assert_memory_equal(core->state.regs, &core->words[SIGNAL_REGS_SLOT],
			    sizeof(core->state.regs));
}

TEST(a_frame_record_gives_the_caller_but_not_its_stack_pointer)
{
	struct core *core = core_at("");

	core->words[4] = STACK + 32; /* a loop */
	core->words[5] = RETURN_ADDRESS | SIGNATURE;
	assert_int_equal(step_by_frame_pointer(&core->source, &core->stack, &core->state),
			 STEP_DONE);
	assert_int_equal(core->state.regs[USER_PC], RETURN_ADDRESS);
	assert_true(core->state.lacks_stack_pointer);
	assert_int_equal(step_by_frame_pointer(&core->source, &core->stack, &core->state),
			 STEP_NO_RULE);
}

TEST(a_call_names_its_target_unless_it_is_indirect)
{
	struct core *core = core_at("97fffff8 d63f0040 d63f085f 14000000"); /* bl; blr; blraaz; b */
	remote_addr target;

	assert_true(code_follows_call(&core->source, FUNCTION + 4, &target));
	assert_int_equal(target, CODE);
	assert_true(code_follows_call(&core->source, FUNCTION + 8, &target) && !target);
	assert_true(code_follows_call(&core->source, FUNCTION + 12, &target) && !target);
	assert_false(code_follows_call(&core->source, FUNCTION + 16, &target));
	assert_false(code_follows_call(&core->source, FUNCTION + 5, &target));
}

TEST(an_entry_of_the_plt_is_a_trampoline)
{
	/* bti c; adrp x16; ldr x17, [x16, 8] */
	struct core *core = core_at("d503245f 90000010 f9400611");

	assert_true(code_is_trampoline(&core->source, FUNCTION));
	assert_true(code_is_trampoline(&core->source, FUNCTION + 4));
	assert_false(code_is_trampoline(&core->source, FUNCTION + 8));
}

TEST(random_code_never_leads_inward)
{
	GRand *random = seeded_random(1);

	for (int round = 0; round < 2000; round++) {
		struct core *core = core_in_leaf("");

		/* All with the stack pointer for a base, and a return after them. */
		for (size_t i = 8; i < 12; i++)
			core->instructions[i] = g_rand_int(random) | USER_SP << 5;
		core->instructions[12] = 0xd65f03c0;
		steps(core);
		assert_true(core->state.regs[USER_SP] >= STACK);
	}
}

/* x1 afterwards. x2 begins as 0x100 and sp as STACK, and memory holds 7 and then 9. */
static uint64_t x1_after(const char *hex)
{
	uint64_t registers[ARM64_REGISTERS] = {[2] = 0x100, [ARM64_SP] = STACK};

	for (char *rest = (char *)hex; *rest;) {
		struct instruction_arm64 next =
			arm64_decode(g_ascii_strtoull(rest, &rest, 16), CODE);

		arm64_execute(&next, (uint64_t[]){7, 9}, registers);
	}
	return registers[1];
}

TEST(values_are_followed_through_moves_sums_and_loads)
{
	static const struct {
		struct listing code;
		uint64_t x1;
	} cases[] = {
		{{"mov x1, #0x7f0000000000; movk; movk", "d2cfe001 f2a24681 f28acf01"},
		 0x7f0012345678},
		{{"mov x1, #0x0f0f0f0f0f0f0f0f", "b200cfe1"}, 0x0f0f0f0f0f0f0f0f},
		{{"mov w1, #-2", "12800021"}, 0xfffffffe},
		{{"mov x1, sp; sub x1, x1, #1, lsl #12", "910003e1 d1400421"}, STACK - 0x1000},
		{{"add x1, x2, x2, lsl #3", "8b020c41"}, 0x900},
		{{"ldr x1, [x2], #16; add x1, x1, x2", "f8410441 8b020021"}, 0x117},
		{{"ldp x3, x1, [sp, #-32]!", "a9fe07e3"}, 9},
		{{"mov x1, x2; cmp x1, #4; stlxr w3, x1, [x2]", "aa0203e1 f100103f c803fc41"},
		 0x100},
		{{"mov x1, x2; ldr q1, [x2]; fmov d1, x2", "aa0203e1 3dc00041 9e670041"}, 0x100},
		{{"mov x1, x2; ldr w1, [x2]", "aa0203e1 b9400041"}, 0},
		{{"mov x1, x2; casal x1, x3, [x2]", "aa0203e1 c8e1fc43"}, 0},
		{{"mov x1, x2; fmov x1, d0", "aa0203e1 9e660001"}, 0},
		{{"add x1, x4, #8", "91002081"}, 0},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		if (x1_after(cases[i].code.hex) != cases[i].x1)
			fail_msg("%s", cases[i].code.assembly);
}
