#include "symbols/unwind_step.h"

#include <dwarf.h>
#include <string.h>

#define MAX_OPERANDS 16

bool stack_copy_word(const struct stack_copy *stack, remote_addr address, uint64_t *out)
{
	uint64_t offset = address - stack->base;

	if (stack->size < sizeof(*out) || offset > stack->size - sizeof(*out))
		return false;
	memcpy(out, stack->bytes + offset, sizeof(*out));
	return true;
}

bool step_leads_outward(const struct unwind_state *callee, const struct unwind_state *caller)
{
	/* A leaf that returns by the link register leaves the stack alone. */
	return caller->regs[USER_SP] > callee->regs[USER_SP] ||
	       (HAS_LINK_REGISTER && callee->interrupted &&
		caller->regs[USER_SP] == callee->regs[USER_SP]);
}

struct machine {
	const struct stack_copy *stack;
	const uint64_t *regs;
	uint64_t frame_address;
	struct byte_reader code;
	uint64_t operands[MAX_OPERANDS];
	size_t depth;
};

static bool push(struct machine *machine, uint64_t value)
{
	if (machine->depth == MAX_OPERANDS)
		return false;
	machine->operands[machine->depth++] = value;
	return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	return number < USER_REG_COUNT && push(machine, machine->regs[number] + offset);
}

static bool combine(uint8_t operation, uint64_t *left, uint64_t right)
{
	switch (operation) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

/* Enough of DWARF for what compilers emit: signal frames, PLT entries and realigned stacks. */
static bool execute(struct machine *machine, uint8_t operation)
{
	struct byte_reader *code = &machine->code;

	if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
		return push(machine, operation - DW_OP_lit0);
	/* These come in pairs of each size, the unsigned one first. */
	if (operation >= DW_OP_const1u && operation <= DW_OP_const8s)
		return push(machine,
			    ((operation - DW_OP_const1u) % 2 ? read_signed : read_unsigned)(
				    code, 1U << (operation - DW_OP_const1u) / 2));
	if (operation == DW_OP_constu || operation == DW_OP_consts)
		return push(machine, read_leb128(code, operation == DW_OP_consts));
	if ((operation >= DW_OP_breg0 && operation <= DW_OP_breg31) || operation == DW_OP_bregx) {
		uint64_t number = operation == DW_OP_bregx ? read_uleb(code)
							   : (uint64_t)operation - DW_OP_breg0;

		return push_register(machine, number, read_sleb(code));
	}
	if (!machine->depth)
		return false;

	uint64_t *top = &machine->operands[machine->depth - 1];

	switch (operation) {
	case DW_OP_plus_uconst:
		*top += read_uleb(code);
		return true;
	case DW_OP_deref:
		return stack_copy_word(machine->stack, *top, top);
	default:
		return --machine->depth && combine(operation, top - 1, *top);
	}
}

/* A register's expression starts with the frame's address as its one operand. */
static bool evaluate(struct machine *machine, const struct unwind_rule *rule, uint64_t *out)
{
	machine->depth = 0;
	machine->code = rule->expression;
	push(machine, machine->frame_address + (rule->kind == RULE_OFFSET ? rule->offset : 0));
	if (rule->kind == RULE_UNDEFINED || rule->kind == RULE_SAME ||
	    (rule->kind == RULE_REGISTER && !push_register(machine, rule->number, rule->offset)))
		return false;
	while (rule->kind == RULE_EXPRESSION && bytes_remain(&machine->code))
		if (!execute(machine, read_unsigned(&machine->code, 1)) || machine->code.has_failed)
			return false;
	if (rule->is_saved)
		return stack_copy_word(machine->stack, machine->operands[machine->depth - 1], out);
	*out = machine->operands[machine->depth - 1];
	return true;
}

static enum step_result step_frame(const struct unwind_rules *rules, const struct stack_copy *stack,
				   struct unwind_state *state)
{
	const struct unwind_rule *return_rule = &rules->registers[rules->return_register];
	struct machine machine = {.stack = stack, .regs = state->regs};
	struct unwind_state caller = *state;

	if (!evaluate(&machine, &rules->frame_address, &machine.frame_address))
		return STEP_OUTERMOST;
	/* As for a link register that is not saved yet. */
	if (return_rule->kind == RULE_SAME && rules->return_register != USER_PC)
		caller.regs[USER_PC] = state->regs[rules->return_register];
	else if (!evaluate(&machine, return_rule, &caller.regs[USER_PC]))
		return STEP_OUTERMOST;
	caller.regs[USER_PC] = code_address(caller.regs[USER_PC]);
	caller.interrupted = rules->is_signal_frame;
	/* A register without a rule keeps its value. */
	for (int number = 0; number < USER_PC; number++)
		evaluate(&machine, &rules->registers[number], &caller.regs[number]);
	/* The stack pointer has a rule of its own only in a signal's frame, or in a longjmp. */
	if (caller.regs[USER_SP] == state->regs[USER_SP])
		caller.regs[USER_SP] = machine.frame_address;
	*state = caller;
	return STEP_DONE;
}

enum step_result step_by_cfi(const struct cfi *cfi, uint64_t address,
			     const struct stack_copy *stack, struct unwind_state *state)
{
	struct unwind_rules rules;

	return cfi_rules_at(cfi, address, &rules) ? step_frame(&rules, stack, state) : STEP_NO_RULE;
}
