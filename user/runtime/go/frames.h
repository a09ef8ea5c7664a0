/* How one Go frame leads to the next, which each processor has a file for. */
#pragma once

#include "runtime/go/stacks.h"

/*
 * The caller of `frame`, with no site yet. `was_injected` says that a signal's handler made `frame`
 * look as if the interrupted code had called it.
 */
struct go_frame go_caller_of(const struct go_stack *stack, const struct go_frame *frame,
			     bool was_injected);

/* The frame of a thread that has those registers. */
struct go_frame go_frame_of_thread(const struct unwind_state *thread);

/* Where a goroutine stands, whose blocked `thread` has left its stack for the one in `stack`. */
struct go_frame go_frame_before_switch(const struct go_vm *vm, const struct go_stack *stack,
				       const struct unwind_state *thread);

/* The offset in runtime.asyncPreempt's frame at which it saves that register, or -1. */
int go_preemption_slot(int number);
