#include "cacheline/sites.h"

#define MAX_FRAME_BYTES (1 << 20)

static bool is_in_own_frame(const struct site_operand *operand, const struct user_regs *regs)
{
	return !operand->is_indirect &&
	       (operand->base == USER_SP ||
		(operand->base == USER_FP &&
		 regs->value[USER_FP] - regs->value[USER_SP] < MAX_FRAME_BYTES));
}

static bool is_same_place(const struct site_operand *a, const struct site_operand *b)
{
	return a->base == b->base && a->index == b->index && a->scale == b->scale &&
	       a->displacement == b->displacement && a->is_indirect == b->is_indirect &&
	       a->slot == b->slot;
}

void site_add(struct line_site *site, struct site_operand operand, const struct user_regs *regs)
{
	if (is_in_own_frame(&operand, regs))
		return;
	for (int i = 0; i < site->count; i++) {
		if (!is_same_place(&site->operands[i], &operand))
			continue;
		/* A store behind a branch may never run. */
		site->operands[i].writes |=
			operand.writes && (operand.is_near || operand.is_atomic);
		site->operands[i].is_atomic |= operand.is_atomic;
		return;
	}
	if (site->count < SITE_OPERANDS)
		site->operands[site->count++] = operand;
}
