/* When each thread waited and held a lock, for a whole profile, in bounded memory. */
#pragma once

#include "aggregate/costs.h"

struct totals;

/* Past this, short ones are merged. */
#define MAX_SPANS 100000
#define MAX_TIMELINE_THREADS 65536

/* Times are the kernel's monotonic nanoseconds. */
struct span {
	uint64_t start;
	uint64_t end;
	uint64_t ns;	  /* the part of it that was waiting, or holding */
	remote_addr lock; /* 0 for none, or for any number of them */
	uint32_t process;
	thread_id thread;
	enum wait_kind kind;
	bool is_hold;	/* which is known only while others wait, but for the GVL */
	bool is_merged; /* it stands for short ones, somewhere within it */
	bool goes_on;	/* from the one before, after a sweep or a timeout */
};

/* One thread's part of the timeline. */
struct track {
	uint64_t start; /* of the time for which it was watched */
	uint64_t end;
	uint64_t seen_at; /* by the last sweep, which is a moment before the end; 0 if it exited */
	/* Set by timeline_finish. Waits come before holds, each by kind and then by time. */
	const struct span *spans;
	size_t count;
	int64_t unlogged_ns[WAIT_KIND_COUNT];
};

struct timeline {
	uint64_t start;
	uint64_t end;
	uint64_t grain_ns;  /* shorter spans were merged to fit; 0 if none was */
	uint64_t spread_ns; /* that threads were blocked, and not idle, in waits that were not
			       logged */
	bool lacks_threads;
	GArray *spans;
	size_t tidy_count;
	GHashTable *tracks;
	GHashTable *in_idle; /* struct cost_table, by process */
	size_t stack_budget;
};

struct timeline *timeline_new(void);
void timeline_free(struct timeline *timeline);

/*
 * A process's intervals must come in order. Time that no span covers becomes merged ones.
 * `idle_pools` are those of the interval's snapshot, whose followers are drawn as idle; or NULL.
 */
void timeline_add(struct timeline *timeline, uint32_t process, const struct totals *totals,
		  const GArray *idle_pools);

/* After this, it may only be read. */
void timeline_finish(struct timeline *timeline);

/* NULL if it has none. */
const struct track *timeline_track(const struct timeline *timeline, uint32_t process,
				   thread_id thread);

/* A GArray of struct cost: where the process's threads idled. */
GArray *timeline_idle_costs(const struct timeline *timeline, uint32_t process);
