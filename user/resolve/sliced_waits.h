/* Keeps a wait that is made of slices whole, when a sweep finds its thread between two of them. */
#pragma once

#include "resolve/sweep.h"

/* It starts as zeros. */
struct sliced_waits {
	GHashTable *states; /* struct thread_state by thread, of the latest sweep; or NULL */
};

void sliced_waits_clear(struct sliced_waits *waits);

/* Call after resolve_sweep, whose thread states it corrects. */
void resume_sliced_waits(struct sliced_waits *waits, const struct inspector *inspector,
			 const struct raw_events *raw);

static inline bool is_in_sliced_wait(const struct thread_state *state,
				     const struct raw_thread_state *raw_state)
{
	return raw_state->silent_since && state->wait_start == raw_state->silent_since;
}
