/* Finds the threads that read their jobs with a lock held, as the leader of a thread pool does. */
#pragma once

#include "resolve/process_image.h"

/* Keeps a sample of a thread that blocked in I/O, for the next sweep. */
void note_sampled_read(struct process_image *image, const struct sample_header *header,
		       struct stack *stack);

/*
 * Sets `reads_input` in the sweep's thread states and in the samples of hand-overs. `raw_states`
 * has a struct raw_thread_state for each of the former, and `holders` is a set of thread ids.
 */
void find_leader_reads(struct process_image *image, const GArray *raw_states, GHashTable *holders);
