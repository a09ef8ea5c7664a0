/* When waiting is long, or costly, enough to matter. See docs/reference/thresholds.md. */
#pragma once

#include "analyze/graph.h"
#include "analyze/shares.h"

/* Fewer waits for a lock are a one-off, such as threads that start together. */
#define MIN_CONTENDED_WAITS 5

/* In multiples of --long-wait. By then, later requests have missed their deadlines too. */
#define STUCK_LONG_WAITS 2

/* The part of the time for which the whole program stood still. */
double paused_share(const struct process_snapshot *process);

/* The part of the time for which the thread that lost most to pauses was held up. */
double worst_threads_paused_share(const struct process_snapshot *process);

/* An estimate of the waiting for `lock` that fell while the whole program was paused. */
double seconds_in_pauses(const struct process_snapshot *process, const struct lock_snapshot *lock);

/* The lock's waiting, less what is charged to the CPUs or to pauses. */
double own_seconds(const struct process_snapshot *process, const struct lock_snapshot *lock);

/* Of a global lock: its holders mostly sleep with it. */
bool is_held_asleep(const struct lock_snapshot *lock);

/* Most waiting for a global lock was behind a thread that computed for long with no break. */
bool is_hogged(const struct lock_snapshot *lock);

/* The rest are for a resource that has a `lock`. */

/* Threads lose a real share to it and its peers, with the waiting that is passed on to them. */
bool is_contended(const struct resource *resource);

/* The length from which a wait is long in this process. */
double long_wait_seconds(const struct graph *graph, const struct process_snapshot *process);

/* It has a long wait that is still open. */
bool has_open_long_wait(const struct graph *graph, const struct resource *resource);
/* The same, and two sweeps saw it behind one holder. */
bool is_stuck(const struct graph *graph, const struct resource *resource);
/* It has a long wait, ended or not, that a shortage of CPUs does not account for. */
bool has_long_wait(const struct graph *graph, const struct resource *resource);
