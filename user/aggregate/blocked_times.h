/* The waiting behind each holder that a chain has led to. */
#pragma once

#include "aggregate/records.h"

/* Call for a sweep's resolved events, before their waits are added. */
void note_chained_waits(struct process_state *process_state,
			const struct resolved_events *resolved);

/* Counts the wait if it is like a chained one. Returns true if it was for a lock. */
bool add_blocked_time(struct process_state *process_state, const struct timed_wait *wait,
		      uint64_t blocked_ns);

/* The same question for a timeline. */
bool is_span_behind_lock(const struct process_state *process_state, const struct timed_span *span);

/* Adds to a GArray of struct blocked_time, which may be NULL at first. So may `more`. */
void blocked_times_add(GArray **times, const GArray *more);
