/*
 * Finds the way from a Tokio worker's thread to its core, whose contents change whenever the
 * scheduler takes another task. It goes by the shape of what it finds, and by no table of versions.
 */
#pragma once

#include "runtime/runtime.h"
#include "runtimes/rust_layout.h"

struct tokio {
	struct tokio_kind kinds[TOKIO_KINDS]; /* the unused ones are zeros */
	unsigned int sweeps;
	unsigned int misses; /* of threads that have a context of no known shape */
	bool has_variables;
};

/* Looks at a few of the latest sweep's threads, for a kind of scheduler that is not yet known. */
void tokio_learn(struct tokio *tokio, const struct runtime_context *context);

/* True if it has been seen to run in a way that cannot be followed. */
bool tokio_is_unreadable(const struct tokio *tokio);

/* True if the thread is in a scheduler, and has its core. */
bool tokio_is_worker(const struct tokio *tokio, const struct process *process,
		     const struct user_regs *thread);

/* `stack` may be NULL. */
enum task_place tokio_place_of(const struct stack *stack);
