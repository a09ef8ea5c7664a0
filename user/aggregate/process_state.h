/*
 * What is known of one process now, across its execs: its threads, locks and open waits. Its sums
 * go into totals, which start afresh at each sweep. Only the engine's thread uses it.
 */
#pragma once

#include "aggregate/snapshot.h"
#include "aggregate/totals.h"
#include "model/event.h"

struct process_state;

struct process_start {
	uint32_t id;
	pid_t pid;
	pid_t parent_pid;
	double born_at; /* in seconds, on the clock of the next */
	uint64_t seen_at;
};

struct process_state *process_state_new(const struct process_start *start);
struct process_state *process_state_ref(struct process_state *process_state);
void process_state_unref(void *process_state);

void process_state_apply(struct process_state *process_state, const struct process_event *event);

/* For THREAD_SEEN and THREAD_EXITED, from the kernel's cumulative times. */
void process_state_apply_raw(struct process_state *process_state, enum process_event_kind kind,
			     const struct raw_thread_state *raw_state);

/* For a recording. */
void process_state_keep_events(struct process_state *process_state, bool keeps);
/* A GArray of struct process_event: those since the last call. NULL unless it keeps them. */
GArray *process_state_take_events(struct process_state *process_state);

/* What makes a new process state start where `totals`, one of this one's, does. */
struct process_start process_state_start(const struct process_state *process_state,
					 const struct totals *totals);

/* The same, from where it is now. */
struct process_start process_state_origin(const struct process_state *process_state);

/* For events that go on after a gap. Call it between two intervals. */
void process_state_skip_to(struct process_state *process_state, uint64_t time);

/* The ids of its live threads, by tid. */
GHashTable *process_state_thread_ids(const struct process_state *process_state);
uint32_t process_state_image(const struct process_state *process_state);

void process_state_set_parent(struct process_state *process_state, pid_t pid);

/* Counts the timelines that are being drawn of the process. */
void process_state_count_timelines(struct process_state *process_state, int change);
bool process_state_has_timeline(const struct process_state *process_state);

/* Hands over the sums since the last call, and forgets the threads and locks that are long gone. */
struct totals *process_state_end_interval(struct process_state *process_state);

/*
 * The process as it is now, with the sums of `totals`, which ends with the latest interval.
 * With `is_stale`, the time that no resolved events have explained yet counts as unknown.
 */
struct process_snapshot *process_state_snapshot(const struct process_state *process_state,
						const struct totals *totals, bool is_stale);

/* What is true now, with no time in it. Its threads wait as in `recent`, the latest interval. */
struct process_snapshot *process_state_still_snapshot(const struct process_state *process_state,
						      const struct process_snapshot *recent);

pid_t process_state_parent(const struct process_state *process_state);
