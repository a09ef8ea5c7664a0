/* Looks at each thread of a sweep: what it waits for, who holds that, and its stack. */
#pragma once

#include "resolve/sampled_splits.h"
#include "resolve/source_lines.h"

/* All that a look at a blocked thread draws on, and adds to. */
struct inspector {
	struct process_image *image;
	struct known_stacks *stacks;
	const struct source_lines *lines;
	struct request_states *requests;
	struct sampled_splits *splits;
};

/* Tells the runtimes which threads there are. resolve_sweep begins with it. */
void list_threads(const struct inspector *inspector, const struct raw_events *raw);

/* Adds a thread state for each raw one, in their order. */
void resolve_sweep(const struct inspector *inspector, const struct raw_events *raw);

/* Reads a blocked thread's stack, if the sweep left it out, and renews its state. */
void look_closer(const struct inspector *inspector, const struct raw_thread_state *raw_state,
		 struct thread_state *state);
