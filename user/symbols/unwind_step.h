/* One step of unwinding: from a frame's registers to its caller's. */
#pragma once

#include "symbols/cfi.h"

/* The top of a thread's stack, copied. */
struct stack_copy {
	remote_addr base;
	const uint8_t *bytes;
	size_t size;
};

struct unwind_state {
	uint64_t regs[USER_REG_COUNT];
	/* The program counter is the instruction itself and not a return address. */
	bool interrupted;
	/* The stack pointer is only a lower bound, so nothing but the frame pointer leads on. */
	bool lacks_stack_pointer;
};

enum step_result {
	STEP_DONE,
	STEP_OUTERMOST, /* or the copy ends here */
	STEP_NO_RULE,
};

bool stack_copy_word(const struct stack_copy *stack, remote_addr address, uint64_t *out);

/* Where a return address leads. On arm64, its upper bits may be a signature. */
remote_addr code_address(uint64_t return_address);

/* True if `caller` has its frame above `callee`'s, or `callee` may have none. */
bool step_leads_outward(const struct unwind_state *callee, const struct unwind_state *caller);

/* Steps by the call frame information for `address`. Changes `state` only with STEP_DONE. */
enum step_result step_by_cfi(const struct cfi *cfi, uint64_t address,
			     const struct stack_copy *stack, struct unwind_state *state);
