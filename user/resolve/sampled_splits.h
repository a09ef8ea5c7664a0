/*
 * The kernel sums waits by cause, and one cause may be a wait for work, for a future or for a
 * connection. So a thread's time with no stack is split in the same proportions as its waits of
 * that cause that had one.
 */
#pragma once

#include "resolve/known_stacks.h"
#include "resolve/raw_events.h"
#include "resolve/request_states.h"

struct sampled_splits;

struct sampled_splits *sampled_splits_new(const struct process_image *image,
					  struct known_pools *pools,
					  const struct request_states *requests);
void sampled_splits_free(struct sampled_splits *splits);

/* As ask_meaning, but by the wait's frames or, with none, by others like it. */
struct wait_meaning meaning_at(struct sampled_splits *splits, thread_id thread,
			       const struct wait_cause *cause, const struct stack *stack,
			       remote_addr pool);
/* `known` is the wait that `counter` is about, or NULL. */
void learn_split(struct sampled_splits *splits, const struct raw_counter *counter,
		 const struct known_wait *known);
/* True if the kind of this thread's waits of this cause needs a look at its frames. */
bool is_split_in_doubt(struct sampled_splits *splits, const struct raw_thread_state *raw_state);
/* Adds a wait that has no stack to the resolved events, in parts. False if it has no split. */
bool split_wait(struct sampled_splits *splits, const struct wait_cause *cause,
		const struct timed_wait *wait);

/* Call at each sweep. */
void forget_unused_splits(struct sampled_splits *splits);
