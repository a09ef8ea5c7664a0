/* The native unwinder. It needs no frame pointers. */
#pragma once

#include "symbols/address_space.h"

/*
 * Appends the named frames of the stack that `regs` and `stack` show, innermost first.
 * It stops short of a runtime's generated code. Returns the registers where it stopped.
 */
struct unwind_state unwind_stack(struct address_space *space, const struct user_regs *regs,
				 const struct stack_copy *stack, GPtrArray *frames);

/* The same. It also appends a struct unwind_state to `states` for each frame on the stack. */
struct unwind_state unwind_stack_with_registers(struct address_space *space,
						const struct user_regs *regs,
						const struct stack_copy *stack, GPtrArray *frames,
						GArray *states);
