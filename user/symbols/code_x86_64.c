#include "symbols/code_path.h"

#include <string.h>

#include "symbols/instruction_x86_64.h"

#define LONGEST_CALL 7
#define DIRECT_CALL_BYTES 5
#define WORD 8
/* In a ucontext_t. */
#define SIGNAL_REGS_OFFSET 40

static bool decode(const struct code_source *code, remote_addr address, struct instruction *out)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];

	return instruction_decode(bytes, code->read(code->context, address, bytes, sizeof(bytes)),
				  out);
}

remote_addr code_address(uint64_t return_address)
{
	return return_address;
}

bool code_follows_call(const struct code_source *code, remote_addr address, remote_addr *target)
{
	/* A direct call first: its last bytes could also read as a short indirect one. */
	static const size_t lengths[] = {DIRECT_CALL_BYTES, 6, 2, 3, 4, LONGEST_CALL};
	uint8_t bytes[LONGEST_CALL];
	struct instruction call;

	if (code->read(code->context, address - sizeof(bytes), bytes, sizeof(bytes)) !=
	    sizeof(bytes))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
		if (instruction_decode(bytes + sizeof(bytes) - lengths[i], lengths[i], &call) &&
		    call.header.mnemonic == ZYDIS_MNEMONIC_CALL &&
		    call.header.length == lengths[i]) {
			*target = instruction_target(&call, address);
			return true;
		}
	}
	return false;
}

bool code_ends_signal(const struct code_source *code, remote_addr address)
{
	/* mov $SYS_rt_sigreturn, %rax; syscall */
	static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
	uint8_t bytes[sizeof(sigreturn)];

	return code->read(code->context, address, bytes, sizeof(bytes)) == sizeof(bytes) &&
	       !memcmp(bytes, sigreturn, sizeof(bytes));
}

bool code_is_trampoline(const struct code_source *code, remote_addr address)
{
	struct instruction first;

	if (!decode(code, address, &first) ||
	    (first.header.mnemonic == ZYDIS_MNEMONIC_ENDBR64 &&
	     !decode(code, address + first.header.length, &first)))
		return false;
	return first.header.mnemonic == ZYDIS_MNEMONIC_JMP &&
	       first.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
}

/* The registers that matter to an epilogue: the stack pointer and those that a callee saves. */
static uint64_t *tracked(struct unwind_state *state, ZydisRegister name)
{
	switch (name) {
	case ZYDIS_REGISTER_RSP:
		return &state->regs[USER_SP];
	case ZYDIS_REGISTER_RBP:
		return &state->regs[USER_FP];
	case ZYDIS_REGISTER_RBX:
		return &state->regs[USER_BX];
	case ZYDIS_REGISTER_R12 ... ZYDIS_REGISTER_R15:
		return &state->regs[USER_R12 + (name - ZYDIS_REGISTER_R12)];
	default:
		return NULL;
	}
}

static uint64_t *operand_register(struct unwind_state *state, const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? tracked(state, operand->reg.value)
							    : NULL;
}

/* A slot below the copy was pushed on this path, so the register already has its value. */
static void pop(const struct stack_copy *stack, struct unwind_state *state, uint64_t *into)
{
	if (into && into != &state->regs[USER_SP])
		stack_copy_word(stack, state->regs[USER_SP], into);
	state->regs[USER_SP] += WORD;
}

static bool write_stack_pointer(const struct instruction *instruction, struct unwind_state *state)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];
	bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	uint64_t *stack_pointer = &state->regs[USER_SP];
	const uint64_t *from;

	switch (instruction->header.mnemonic) {
	case ZYDIS_MNEMONIC_ADD:
		*stack_pointer += source->imm.value.u;
		return is_constant;
	case ZYDIS_MNEMONIC_SUB:
		*stack_pointer -= source->imm.value.u;
		return is_constant;
	case ZYDIS_MNEMONIC_MOV:
		from = operand_register(state, source);
		*stack_pointer = from ? *from : 0;
		return from != NULL;
	case ZYDIS_MNEMONIC_LEA:
		from = source->mem.index ? NULL : tracked(state, source->mem.base);
		*stack_pointer = from ? *from + (uint64_t)source->mem.disp.value : 0;
		return from != NULL;
	default:
		return false;
	}
}

/* Returns false for an instruction whose effect on the stack cannot be told. */
static bool apply(const struct instruction *instruction, const struct stack_copy *stack,
		  struct unwind_state *state)
{
	uint64_t *destination = instruction->header.operand_count_visible
					? operand_register(state, &instruction->operands[0])
					: NULL;

	switch (instruction->header.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
		state->regs[USER_SP] -= WORD;
		return true;
	case ZYDIS_MNEMONIC_POP:
		pop(stack, state, destination);
		return true;
	case ZYDIS_MNEMONIC_LEAVE:
		state->regs[USER_SP] = state->regs[USER_FP];
		pop(stack, state, &state->regs[USER_FP]);
		return true;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_INT3:
		return false;
	default:
		if (destination == &state->regs[USER_SP] &&
		    (instruction->operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			return write_stack_pointer(instruction, state);
		return true;
	}
}

static bool take_return(const struct code_source *code, const struct stack_copy *stack,
			struct unwind_state *state)
{
	remote_addr target;

	state->regs[USER_PC] = 0;
	state->interrupted = false;
	pop(stack, state, &state->regs[USER_PC]);
	return code_follows_call(code, state->regs[USER_PC], &target) ||
	       code_ends_signal(code, state->regs[USER_PC]);
}

/* musl has no unwind table for the code that a handler returns to. The frame has the registers. */
static enum flow leave_signal(const struct stack_copy *stack, struct unwind_state *state)
{
	static const enum user_reg order[] = {USER_R8,	USER_R9,  USER_R10, USER_R11, USER_R12,
					      USER_R13, USER_R14, USER_R15, USER_DI,  USER_SI,
					      USER_FP,	USER_BX,  USER_DX,  USER_AX,  USER_CX,
					      USER_SP,	USER_PC};
	remote_addr saved = state->regs[USER_SP] + SIGNAL_REGS_OFFSET;

	for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
		if (!stack_copy_word(stack, saved + i * WORD, &state->regs[order[i]]))
			return FLOW_LOST;
	state->interrupted = true;
	return FLOW_RETURNS;
}

enum flow follow_instruction(const struct code_source *code, const struct stack_copy *stack,
			     struct code_path *path, remote_addr *branch)
{
	uint64_t *counter = &path->state.regs[USER_PC];
	struct instruction instruction;

	if (path->state.interrupted && code_ends_signal(code, *counter))
		return leave_signal(stack, &path->state);
	if (!decode(code, *counter, &instruction))
		return FLOW_LOST;
	*counter += instruction.header.length;
	switch (instruction.header.meta.category) {
	case ZYDIS_CATEGORY_RET:
		return take_return(code, stack, &path->state) ? FLOW_RETURNS : FLOW_LOST;
	case ZYDIS_CATEGORY_UNCOND_BR:
		*counter = instruction_target(&instruction, *counter);
		return FLOW_GOES_ON;
	case ZYDIS_CATEGORY_COND_BR:
		*branch = instruction_target(&instruction, *counter);
		return FLOW_FORKS;
	default:
		return apply(&instruction, stack, &path->state) ? FLOW_GOES_ON : FLOW_LOST;
	}
}

enum step_result step_by_frame_pointer(const struct code_source *code,
				       const struct stack_copy *stack, struct unwind_state *state)
{
	struct unwind_state caller = *state;

	if (state->regs[USER_FP] < state->regs[USER_SP])
		return STEP_NO_RULE;
	caller.regs[USER_SP] = caller.regs[USER_FP];
	pop(stack, &caller, &caller.regs[USER_FP]);
	if (!take_return(code, stack, &caller))
		return STEP_NO_RULE;
	*state = caller;
	return STEP_DONE;
}
