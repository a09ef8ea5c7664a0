/* What the machine code itself says about a stack, where unwind tables say nothing. */
#pragma once

#include "symbols/unwind_step.h"

/* Reads a process's code. Returns the number of bytes read. */
struct code_source {
	size_t (*read)(void *context, remote_addr address, void *out, size_t size);
	void *context;
};

/*
 * True if `address` follows a call, as every return address does.
 * `target` gets the function called, or 0 if the call is indirect.
 */
bool code_follows_call(const struct code_source *code, remote_addr address, remote_addr *target);

/* True where a signal's handler returns to. It follows no call. */
bool code_ends_signal(const struct code_source *code, remote_addr address);

/* True if the code at `address` only jumps through a pointer, like an entry of a PLT. */
bool code_is_trampoline(const struct code_source *code, remote_addr address);

/*
 * Steps to the caller by following the function's code to a return, and doing to `state` what
 * that code does to the stack. musl ships almost no unwind tables, and a scan of the stack would
 * find stale return addresses.
 */
enum step_result step_by_epilogue(const struct code_source *code, const struct stack_copy *stack,
				  struct unwind_state *state);

/* Steps by the chain of frame pointers. It is a guess, since the code may not keep one. */
enum step_result step_by_frame_pointer(const struct code_source *code,
				       const struct stack_copy *stack, struct unwind_state *state);
