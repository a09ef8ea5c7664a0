#include "runtime/go/machine_code.h"

#include <string.h>

#include "symbols/instruction_arm64.h"

#define WORD 8
/* Go never uses it, so it is free for the middle of an instruction that takes several ops. */
#define SPARE 18
/* The assembler puts a variable's address there, in order to load or store. */
#define ASSEMBLERS_REGISTER 27
#define MAX_SCALE_BITS 7
/* From a load-exclusive to its store-exclusive. */
#define MAX_EXCLUSIVE_SPAN 3

struct reduction {
	const struct go_function *function;
	const uint8_t *code;
	size_t size;
	GArray *ops;
	uint32_t offset;
};

/* Gives a trap outside the function. */
static struct instruction_arm64 neighbour(const struct reduction *at, int distance)
{
	uint64_t offset = at->offset + (int64_t)distance * INSTRUCTION_BYTES;
	uint32_t word = 0;

	if (offset < at->size && at->size - offset >= sizeof(word))
		memcpy(&word, at->code + offset, sizeof(word));
	return arm64_decode(word, at->function->entry + offset);
}

static struct operand number(uint64_t value)
{
	return (struct operand){OPERAND_NUMBER, .number = (int64_t)value};
}

static struct operand in_register(uint8_t name, uint8_t bytes)
{
	if (name < ARM64_REGISTERS)
		return (struct operand){OPERAND_REGISTER, bytes, .base = (int8_t)name};
	return name == ARM64_ZERO ? number(0) : (struct operand){0};
}

static struct operand in_memory(const struct instruction_arm64 *instruction, uint64_t offset)
{
	return (struct operand){
		OPERAND_MEMORY,
		instruction->size,
		(int8_t)(instruction->base < ARM64_REGISTERS ? instruction->base : NO_REGISTER),
		(int8_t)(instruction->index < ARM64_REGISTERS ? instruction->index : NO_REGISTER),
		(uint8_t)(1U << instruction->shift),
		(int64_t)offset};
}

static struct op *emit(const struct reduction *at, enum op_kind kind, struct operand to,
		       struct operand from)
{
	struct op *op = array_add(at->ops);
	bool sets_register = to.kind == OPERAND_REGISTER && kind < OP_TEST;

	*op = (struct op){at->offset, kind, .spoiled = sets_register ? 1U << to.base : 0, .to = to,
			  .from = from};
	return op;
}

static void spoil(const struct reduction *at, uint32_t registers)
{
	emit(at, OP_OTHER, (struct operand){0}, (struct operand){0})->spoiled = registers;
}

static void reduce_sum(const struct reduction *at, const struct instruction_arm64 *instruction)
{
	const struct operand target = in_register(instruction->target, instruction->size),
			     base = in_register(instruction->base, instruction->size),
			     spare = in_register(SPARE, WORD);

	if (instruction->index == ARM64_NONE && !instruction->value) {
		emit(at, OP_MOVE, target, base);
	} else if (!instruction->subtracts_index && instruction->shift <= MAX_SCALE_BITS) {
		emit(at, OP_ADDRESS, target, in_memory(instruction, instruction->value));
	} else {
		emit(at, OP_MOVE, spare, in_register(instruction->index, WORD));
		emit(at, OP_SHIFT_LEFT, spare, number(instruction->shift));
		emit(at, OP_MOVE, target, base);
		emit(at, instruction->subtracts_index ? OP_SUBTRACT : OP_ADD, target, spare);
	}
}

static void reduce_bits(const struct reduction *at, const struct instruction_arm64 *instruction)
{
	const struct operand target = in_register(instruction->target, instruction->size);

	emit(at, OP_MOVE, target, in_register(instruction->base, instruction->size));
	emit(at, instruction->operation == OPERATION_OR ? OP_OR : OP_AND, target,
	     number(instruction->value));
	if (instruction->shift)
		emit(at, OP_SHIFT_LEFT, target, number(instruction->shift));
}

static void reduce_insert(const struct reduction *at, const struct instruction_arm64 *instruction)
{
	const struct operand target = in_register(instruction->target, instruction->size);

	emit(at, OP_AND, target, number(~(0xffffULL << instruction->shift)));
	emit(at, OP_OR, target, number(instruction->value << instruction->shift));
}

static void transfer(const struct reduction *at, const struct instruction_arm64 *instruction,
		     bool is_second)
{
	const struct operand value = in_register(
		is_second ? instruction->second : instruction->target, instruction->size);
	const struct operand memory =
		in_memory(instruction, (instruction->moves_base_last ? 0 : instruction->value) +
					       (is_second ? instruction->size : 0));

	if (instruction->operation == OPERATION_STORE)
		emit(at, OP_MOVE, memory, value);
	else if (value.kind == OPERAND_REGISTER)
		emit(at, OP_MOVE, value, memory);
	else
		spoil(at, 0);
}

static void reduce_access(const struct reduction *at, const struct instruction_arm64 *instruction)
{
	bool is_pair = instruction->second != ARM64_NONE;
	/* A load into its own base must come last. */
	bool is_reversed = is_pair && instruction->target == instruction->base;

	transfer(at, instruction, is_reversed);
	if (is_pair)
		transfer(at, instruction, !is_reversed);
	if (instruction->moves_base)
		emit(at, OP_ADD, in_register(instruction->base, WORD), number(instruction->value));
}

static bool is_exclusive(const struct instruction_arm64 instruction, enum operation operation)
{
	return instruction.atomic == ATOMIC_EXCLUSIVE && instruction.operation == operation;
}

/* The retry of a store-exclusive, or a comparison's way round it. The whole is one atomic op. */
static bool is_within_atomic(const struct reduction *at)
{
	if (is_exclusive(neighbour(at, -1), OPERATION_STORE))
		return true;
	if (!is_exclusive(neighbour(at, 1), OPERATION_STORE))
		return false;
	for (int back = 1; back < MAX_EXCLUSIVE_SPAN; back++)
		if (is_exclusive(neighbour(at, -back), OPERATION_LOAD))
			return true;
	return false;
}

static void reduce_branch(const struct reduction *at, const struct instruction_arm64 *instruction)
{
	const struct operand tested = in_register(instruction->target, instruction->size);
	bool is_of_byte = instruction->tested_bits <= UINT8_MAX;
	bool is_of_all = instruction->tested_bits & (instruction->tested_bits - 1);
	enum op_kind kind = OP_BRANCH;

	if (is_within_atomic(at)) {
		spoil(at, 0);
		return;
	}
	if (tested.kind == OPERAND_REGISTER && (is_of_byte || is_of_all)) {
		emit(at, OP_TEST, is_of_byte ? in_register(instruction->target, 1) : tested,
		     is_of_byte ? number(instruction->tested_bits) : tested);
		kind = instruction->branches_if_zero ? OP_BRANCH_IF_ZERO : OP_BRANCH_UNLESS_ZERO;
	}
	emit(at, kind, number(instruction->value), (struct operand){0});
}

/* A switch loads its target from a table, and then jumps there. */
static struct operand destination(const struct reduction *at,
				  const struct instruction_arm64 *instruction)
{
	if (instruction->base == ARM64_NONE)
		return number(instruction->value);

	const struct instruction_arm64 load = neighbour(at, -1);
	bool has_table = instruction->operation == OPERATION_JUMP &&
			 load.operation == OPERATION_LOAD && load.target == instruction->base &&
			 load.index < ARM64_REGISTERS && load.base != load.target;

	return has_table ? in_memory(&load, 0) : in_register(instruction->base, WORD);
}

static void reduce(const struct reduction *at, const struct instruction_arm64 *instruction)
{
	const struct operand none = {0};

	if (instruction->operation == OPERATION_ATOMIC ||
	    is_exclusive(*instruction, OPERATION_STORE)) {
		emit(at, OP_ATOMIC, in_memory(instruction, 0), none)->spoiled =
			instruction->written;
		return;
	}
	switch (instruction->operation) {
	case OPERATION_SET:
		emit(at, OP_MOVE, in_register(instruction->target, instruction->size),
		     number(instruction->value));
		break;
	case OPERATION_INSERT:
		reduce_insert(at, instruction);
		break;
	case OPERATION_ADD:
		reduce_sum(at, instruction);
		break;
	case OPERATION_AND:
	case OPERATION_OR:
		reduce_bits(at, instruction);
		break;
	case OPERATION_LOAD:
	case OPERATION_STORE:
		reduce_access(at, instruction);
		break;
	case OPERATION_BRANCH:
		reduce_branch(at, instruction);
		break;
	case OPERATION_JUMP:
	case OPERATION_CALL:
		emit(at, instruction->operation == OPERATION_CALL ? OP_CALL : OP_JUMP,
		     destination(at, instruction), none);
		break;
	case OPERATION_RETURN:
	case OPERATION_TRAP:
		emit(at, instruction->operation == OPERATION_TRAP ? OP_TRAP : OP_RETURN, none,
		     none);
		break;
	default:
		spoil(at, instruction->written);
	}
}

/* True if the code from `start` clears a bit in the frame, calls a closure and joins `other`. */
static bool is_deferred_call(const struct reduction *at, guint start, guint other)
{
	const GArray *ops = at->ops;
	guint call = go_next_turn(ops, at->function, start);
	bool stores_byte = false;

	if (call == ops->len || g_array_index(ops, struct op, call).kind != OP_CALL ||
	    g_array_index(ops, struct op, call).to.kind != OPERAND_REGISTER)
		return false;
	for (guint i = start; i < call && g_array_index(ops, struct op, i).kind < OP_ATOMIC; i++) {
		const struct operand *to = &g_array_index(ops, struct op, i).to;

		stores_byte |= to->kind == OPERAND_MEMORY && to->bytes == 1;
	}
	return stores_byte &&
	       go_next_turn(ops, at->function, call + 1) == go_next_turn(ops, at->function, other);
}

/*
 * A walk trusts a test of a byte's bits, since that is how a function skips the deferred calls that
 * it has not reached. Here a bool is tested the same way, and only a literal one may be trusted.
 */
static void tell_bools_from_defers(const struct reduction *at)
{
	for (guint i = 0; i + 1 < at->ops->len; i++) {
		struct op *test = &g_array_index(at->ops, struct op, i);

		if (test->kind != OP_TEST || test->from.kind != OPERAND_NUMBER)
			continue;

		guint next = i + 2, target = go_op_index(at->ops, at->function, test[1].to.number);
		bool skips = test[1].kind == OP_BRANCH_IF_ZERO;

		if (!at->function->open_defers ||
		    !is_deferred_call(at, skips ? next : target, skips ? target : next))
			test->from = test->from.number == 1 ? test->to : (struct operand){0};
	}
}

void go_reduce_code(const struct go_function *function, const uint8_t *code, size_t size,
		    GArray *ops)
{
	struct reduction at = {function, code, size, .ops = ops};

	for (; at.offset + INSTRUCTION_BYTES <= size; at.offset += INSTRUCTION_BYTES) {
		const struct instruction_arm64 instruction = neighbour(&at, 0);

		reduce(&at, &instruction);
	}
	tell_bools_from_defers(&at);
}

/* One instruction gives an address's page, and the next the rest. A linker may put a nop first. */
void go_find_addresses(const struct go_function *function, const uint8_t *code, size_t size,
		       bool also_loaded, GArray *addresses)
{
	for (struct reduction at = {function, code, .size = size}; at.offset < size;
	     at.offset += INSTRUCTION_BYTES) {
		const struct instruction_arm64 first = neighbour(&at, -1),
					       second = neighbour(&at, 0);
		bool adds_to_page =
			first.operation == OPERATION_SET && second.base == first.target &&
			second.index == ARM64_NONE &&
			(second.operation == OPERATION_ADD || second.operation == OPERATION_LOAD);
		bool is_whole = first.operation == OPERATION_HINT &&
				second.operation == OPERATION_SET &&
				neighbour(&at, 1).base != second.target;
		bool is_loaded =
			second.operation == OPERATION_LOAD || second.target == ASSEMBLERS_REGISTER;

		if ((adds_to_page || is_whole) && (also_loaded || !is_loaded))
			*(remote_addr *)array_add(addresses) =
				(adds_to_page ? first.value : 0) + second.value;
	}
}
