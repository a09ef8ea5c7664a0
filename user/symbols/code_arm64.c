#include "symbols/code_path.h"

#include <sys/auxv.h>

#include "symbols/instruction_arm64.h"

#define WORD 8
/* From a signal's frame to the registers in it: a siginfo_t, and the start of a ucontext_t. */
#define SIGNAL_REGS_OFFSET (128 + 184)
/* By convention, only a jump to another function goes through these two. */
#define FIRST_VENEER_REGISTER 16
#define LAST_VENEER_REGISTER 17
#define SYSTEM_CALL_REGISTER 8
#define SIGNAL_RETURN 139

/* Gives a trap where there is nothing to read. */
static struct instruction_arm64 fetch(const struct code_source *code, remote_addr address)
{
	uint32_t word;

	if (address % INSTRUCTION_BYTES ||
	    code->read(code->context, address, &word, sizeof(word)) != sizeof(word))
		word = 0;
	return arm64_decode(word, address);
}

/* The kernel decides how wide addresses are, and puts the first stack at the top of them. */
remote_addr code_address(uint64_t return_address)
{
	return return_address & UINT64_MAX >> __builtin_clzl(getauxval(AT_RANDOM));
}

bool code_follows_call(const struct code_source *code, remote_addr address, remote_addr *target)
{
	struct instruction_arm64 call = fetch(code, address - INSTRUCTION_BYTES);

	*target = call.operation == OPERATION_CALL ? call.value : 0;
	return call.operation == OPERATION_CALL;
}

bool code_ends_signal(const struct code_source *code, remote_addr address)
{
	struct instruction_arm64 first = fetch(code, address);

	return first.operation == OPERATION_SET && first.target == SYSTEM_CALL_REGISTER &&
	       first.value == SIGNAL_RETURN &&
	       fetch(code, address + INSTRUCTION_BYTES).operation == OPERATION_SYSTEM_CALL;
}

bool code_is_trampoline(const struct code_source *code, remote_addr address)
{
	if (fetch(code, address).operation == OPERATION_HINT)
		address += INSTRUCTION_BYTES;

	struct instruction_arm64 page = fetch(code, address);
	struct instruction_arm64 load = fetch(code, address + INSTRUCTION_BYTES);

	return page.operation == OPERATION_SET && page.target == FIRST_VENEER_REGISTER &&
	       load.operation == OPERATION_LOAD && load.base == FIRST_VENEER_REGISTER &&
	       load.target == LAST_VENEER_REGISTER;
}

/* Only the frame pointer and the link register matter to a return. */
static void move_word(const struct stack_copy *stack, struct code_path *path, uint32_t number,
		      remote_addr slot, bool loads)
{
	if (number != USER_FP && number != USER_LR)
		return;

	struct spill *spill = &path->spills[number - USER_FP];
	uint64_t *value = &path->state.regs[number];

	/* The first store is the prologue's. Later, the link register may hold anything. */
	if (!loads && !spill->slot)
		*spill = (struct spill){slot, *value};
	else if (loads && spill->slot == slot)
		*value = spill->value;
	else if (loads && !stack_copy_word(stack, slot, value))
		*value = 0;
}

static void apply_transfer(const struct instruction_arm64 *transfer, const struct stack_copy *stack,
			   struct code_path *path)
{
	uint64_t *stack_pointer = &path->state.regs[USER_SP];
	remote_addr slot = *stack_pointer + (transfer->moves_base_last ? 0 : transfer->value);
	bool loads = transfer->operation == OPERATION_LOAD;

	if (transfer->size == WORD && transfer->index == ARM64_NONE) {
		move_word(stack, path, transfer->target, slot, loads);
		move_word(stack, path, transfer->second, slot + WORD, loads);
	}
	if (transfer->moves_base)
		*stack_pointer += transfer->value;
}

/* Returns false for an instruction whose effect on the stack cannot be told. */
static bool apply(const struct instruction_arm64 *instruction, const struct stack_copy *stack,
		  struct code_path *path)
{
	enum operation operation = instruction->operation;
	uint8_t target = instruction->target, base = instruction->base;
	uint64_t *regs = path->state.regs;

	if (operation == OPERATION_CALL) {
		regs[USER_LR] = 0;
	} else if (base == USER_SP &&
		   (operation == OPERATION_LOAD || operation == OPERATION_STORE)) {
		apply_transfer(instruction, stack, path);
	} else if (operation == OPERATION_ADD && instruction->index == ARM64_NONE &&
		   base < ARM64_REGISTERS && (target == USER_SP || target == USER_FP)) {
		regs[target] = regs[base] + instruction->value;
		return target == USER_FP || base == USER_SP || base == USER_FP;
	} else if (instruction->written >> USER_SP) {
		return false;
	}
	return operation != OPERATION_TRAP;
}

static enum flow take_return(const struct code_source *code, struct unwind_state *state)
{
	remote_addr target;

	state->regs[USER_PC] = code_address(state->regs[USER_LR]);
	state->interrupted = false;
	return code_follows_call(code, state->regs[USER_PC], &target) ? FLOW_RETURNS : FLOW_LOST;
}

/* The code that a handler returns to has no unwind table. The frame has all the registers. */
static enum flow leave_signal(const struct stack_copy *stack, struct unwind_state *state)
{
	remote_addr saved = state->regs[USER_SP] + SIGNAL_REGS_OFFSET;

	for (size_t number = 0; number < USER_REG_COUNT; number++)
		if (!stack_copy_word(stack, saved + number * WORD, &state->regs[number]))
			return FLOW_LOST;
	state->interrupted = true;
	return FLOW_RETURNS;
}

enum flow follow_instruction(const struct code_source *code, const struct stack_copy *stack,
			     struct code_path *path, remote_addr *branch)
{
	uint64_t *counter = &path->state.regs[USER_PC];
	remote_addr address = *counter;
	struct instruction_arm64 instruction = fetch(code, address);
	uint8_t base = instruction.base;

	*counter += INSTRUCTION_BYTES;
	if (code_ends_signal(code, address))
		return leave_signal(stack, &path->state);
	switch (instruction.operation) {
	case OPERATION_RETURN:
		return base == USER_LR ? take_return(code, &path->state) : FLOW_LOST;
	case OPERATION_JUMP:
		if (base == FIRST_VENEER_REGISTER || base == LAST_VENEER_REGISTER)
			return take_return(code, &path->state);
		*counter = instruction.value;
		return base == ARM64_NONE ? FLOW_GOES_ON : FLOW_LOST;
	case OPERATION_BRANCH:
		*branch = instruction.value;
		return FLOW_FORKS;
	default:
		return apply(&instruction, stack, path) ? FLOW_GOES_ON : FLOW_LOST;
	}
}

/* A frame's record may lie anywhere in it, so it does not tell the caller's stack pointer. */
enum step_result step_by_frame_pointer(const struct code_source *code,
				       const struct stack_copy *stack, struct unwind_state *state)
{
	remote_addr record = state->regs[USER_FP];
	struct unwind_state caller = *state;

	if (record < state->regs[USER_SP] ||
	    !stack_copy_word(stack, record, &caller.regs[USER_FP]) ||
	    !stack_copy_word(stack, record + WORD, &caller.regs[USER_LR]) ||
	    take_return(code, &caller) != FLOW_RETURNS)
		return STEP_NO_RULE;
	caller.regs[USER_SP] = record + WORD + WORD;
	caller.lacks_stack_pointer = true;
	*state = caller;
	return STEP_DONE;
}
