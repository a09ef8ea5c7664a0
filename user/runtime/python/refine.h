/* The waits that BPF leaves for a worker to tell. These are the runtime's operations. */
#pragma once

#include "runtime/python/state.h"

bool python_refine_cause(void *state, const struct raw_thread_state *thread,
			 struct wait_cause *cause);
bool python_refine_by_frames(void *state, const struct thread_view *waiter,
			     struct wait_cause *cause);
enum activity python_refine_activity(void *state, const struct thread_view *holder,
				     const struct stack *stack, enum activity activity);
