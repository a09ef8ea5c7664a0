/* Whether any thread is left that could release a lock. */
#pragma once

#include "runtime/runtime.h"

/* The answer at one sweep. Zero it at the next. */
struct dead_end {
	bool is_checked;
	bool are_all_stuck;
};

/* True if only another of the process's threads can end the thread's futex wait. */
typedef bool fellow_test(void *state, const struct raw_thread_state *thread);

/* True if that holds for every thread, and each has waited for a while, with no timeout. */
bool are_all_stuck(struct dead_end *known, const struct runtime_context *context,
		   fellow_test *waits_for_fellow, void *state);

/* The thread whose end this one waits for, with no timeout; or 0. */
thread_id joined_by(const struct runtime_context *context, const struct raw_thread_state *thread);

/* On arm64 a thread's pthread_t lies this little below its thread pointer. */
#define PTHREAD_REACH 4096
