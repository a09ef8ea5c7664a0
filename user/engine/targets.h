/* The watched processes: routes the kernel's data to their process states and resolvers. */
#pragma once

#include "aggregate/interval.h"
#include "capture/capture.h"
#include "capture/perf_records.h"
#include "options/probe_mode.h"
#include "process/node.h"

struct targets;

struct targets *targets_new(struct node *node, bool searches_lines, enum probe_mode heap_walk,
			    bool all_have_timeline);

/* Call before the first sweep. */
void targets_follow_chains(struct targets *targets, struct inspection *inspection);

/* Leaves behind whatever a worker that is stuck in a read may still touch. */
void targets_free(struct targets *targets);

struct capture_sink targets_sink(struct targets *targets);

/* Call around each sweep. Returns the `processes` for capture_sweep, for the caller to free. */
GArray *targets_begin_sweep(struct targets *targets);
void targets_end_sweep(struct targets *targets);

/* Looks at tasks more often. */
void targets_want_detail(struct targets *targets, bool wants_detail);

/* Has each sweep list every thread with its stack. */
void targets_dump(struct targets *targets);

/* Has each interval's updates carry their events. */
/* Call before the first sweep. */
void targets_keep_events(struct targets *targets);

/* Walks no heaps. */
void targets_shed(struct targets *targets, bool sheds);

/* Call at each interval, with its length. */
void targets_find_busiest(struct targets *targets, double seconds);
/* Until the next call, the kernel only times the blocks of those that switch most. */
void targets_skip_busiest(struct targets *targets, struct capture *capture, bool skips);

/* After the last sweep: starts no job but those that read it. */
void targets_wind_down(struct targets *targets);

/* Takes in finished jobs and starts those that are due. */
void targets_work(struct targets *targets, struct capture *capture);

/* When a job that needs no news from the kernel is next due, by monotonic_seconds. */
double targets_next_job(const struct targets *targets);

/* Readable when a job has finished. */
int targets_descriptor(const struct targets *targets);

/* True once the resolved events of the latest sweep are in: `even_overdue`, or all but those. */
bool targets_caught_up(const struct targets *targets, bool even_overdue);

/* Hands each struct lock_probe_result to its process state. */
void targets_add_lock_probe_result(struct targets *targets, const GArray *all);

/* Takes a burst's GArray of struct memory_sample, and keeps those of watched processes. */
void targets_add_memory_samples(struct targets *targets, const GArray *samples, double seconds);

/* Ends every process's interval. With `is_last`, resolved events that are not in never will be. */
struct interval *targets_interval(struct targets *targets, struct capture *capture, bool is_last);

unsigned int targets_alive(const struct targets *targets);

/* The pids of the live processes, as a set. */
GHashTable *targets_pids(const struct targets *targets);
