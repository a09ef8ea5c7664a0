/* Which memory the code around a tick uses, and how to find it from the registers. */
#pragma once

#include "base/base.h"
#include "lines.h"

#define CODE_BYTES_BEFORE 80
#define CODE_BYTES_AFTER 64

struct code_excerpt {
	remote_addr pc;
	size_t before; /* the bytes that precede `pc` */
	size_t size;
	uint8_t bytes[CODE_BYTES_BEFORE + CODE_BYTES_AFTER];
};

/* `regs` are those of one tick there. The thread's own stack is left out. */
struct line_site site_decode(const struct code_excerpt *code, const struct user_regs *regs);

/* For a processor's decoder: adds an operand, unless the site has it or it is on the stack. */
void site_add(struct line_site *site, struct site_operand operand, const struct user_regs *regs);

/* The instruction that a watchpoint's hit comes after. */
struct store {
	remote_addr pc; /* that of the hit, if it cannot be told */
	uint64_t value; /* 0 unless it moves a whole register */
};

/* Only with WATCHES_LINES. */
struct store site_previous_store(const struct code_excerpt *code, const struct user_regs *regs);
