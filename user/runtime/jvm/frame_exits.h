/*
 * The way to the caller of generated code that is at no safepoint, and so may have any part of its
 * frame on the stack. Each processor has a file for it.
 */
#pragma once

#include "runtime/jvm/code_cache.h"
#include "symbols/unwind_step.h"

#define MAX_STUB_FRAME_BYTES 4096

struct frame_exit {
	remote_addr top;      /* the caller's stack pointer; 0 if it cannot be told */
	remote_addr pc;	      /* 0 if the return address is in the word below `top` */
	bool restores_fp;     /* from the word below that */
	uint8_t pushed_bytes; /* that the caller takes off the stack after the call */
	bool is_in_body;      /* of a method: not in its prologue or its epilogue */
};

/* Reads the thread's stack. */
struct stack_reader {
	bool (*read)(void *context, remote_addr address, uint64_t *out);
	void *context;
};

/* For a method that was interrupted at `state`. */
struct frame_exit exit_from_method(const struct process *process, const struct code_blob *blob,
				   const struct unwind_state *state);

/* For a stub that does not dispatch. Only a call to that very stub shows which way is right. */
struct frame_exit exit_from_stub(const struct process *process, const struct code_blob *stub,
				 const struct unwind_state *state, struct stack_reader stack);

/* For code that has no frame, and has pushed nothing. */
struct frame_exit exit_without_frame(const struct unwind_state *state);

/* What a method has pushed below its frame, for the leaf call that returns to `pc`. */
uint32_t pushed_for_call(const struct process *process, const struct code_blob *blob,
			 remote_addr pc);

/* Where the direct call that returns to `address` goes, or 0 if there is none. */
remote_addr direct_call_target(const struct process *process, remote_addr address);

/* True if the call that returns to `address` can have led to `pc` in `stub`. */
static inline bool calls_stub(const struct process *process, remote_addr address,
			      const struct code_blob *stub, remote_addr pc)
{
	remote_addr target = direct_call_target(process, address);

	return target >= stub->code && target <= pc;
}
