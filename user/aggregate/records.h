/* The records of process states and totals, for the files that keep them. */
#pragma once

#include "aggregate/snapshot.h"
#include "model/event.h"
#include "model/lock_site.h"

#define MAX_THREADS 32768

/* Counted, since totals may outlast the process state's memory of a thread. */
struct thread_record {
	thread_id id;
	pid_t tid;
	pid_t inner_tid;
	char kernel_name[THREAD_NAME_BYTES + 1];
	char *own_name;
	bool is_task;
	unsigned int count; /* for a sum of tasks: those that the latest sweep found stuck */
	bool exited;
	uint64_t met_at;
	uint64_t seen_at;
	unsigned int used_in_interval;
	struct thread_times times;
	/* Its blocked time as it left the kernel, and the part that has been given a kind. */
	uint64_t expected_ns;
	uint64_t explained_ns;
};

/* A call for a lock that the lock probe saw. */
struct acquisition_record {
	struct stack *stack;
	thread_id thread;
	uint64_t time;
	uint64_t probed_until; /* up to then, the probe would have seen the thread's next call */
};

struct lock_record {
	struct lock_identity identity;
	uint64_t used_at;
	struct stack *waiter_stack; /* the latest */

	/* As their namesakes in struct lock_snapshot. */
	struct hold_split recent_holds;
	struct stack *idle_holder;
	struct leaders leaders;
	uint64_t idle_at;
	bool is_held_up;
	pid_t busy_holder; /* whom the latest sweep found holding it, and not waiting for work */

	/*
	 * Whom the latest sweep that could tell found holding it, and when it last changed hands.
	 * The weight is the waiting that the hold had caused by then, if it was a long one.
	 */
	struct attribution seen_holder;
	enum activity seen_holder_activity;
	uint64_t handed_over_at;
	uint64_t blamed_at;

	GArray *acquisitions; /* struct acquisition_record, the latest first; NULL for none */
};

struct thread_sums {
	struct thread_record *thread;
	uint64_t running_ns;
	uint64_t stalled_ns;
	uint64_t longest_away_ns;
	unsigned int count; /* for a sum of tasks: the most that it had at once */
	uint64_t wait_ns[WAIT_KIND_COUNT];
};

/* Of the lock probe's watches. */
struct acquisition_rates {
	double sum; /* of the acquisitions a second in each that could tell */
	unsigned int counted;
	unsigned int uncounted;
};

struct lock_sums {
	struct lock_identity identity;
	struct wait_counter waited; /* longest_ns is of the waits that ended */
	uint64_t brief_ns;
	uint64_t brief_waits;
	struct blame_counter blamed;
	struct durations durations;
	struct hold_split holds;
	double held_up_seconds;
	uint64_t longest_held_up_ns;
	thread_id longest_held_up_thread;
	double hold_weights[ACTIVITY_COUNT];
	remote_addr inner_lock;
	thread_id longest_thread;
	struct cost_table *waiters;
	struct cost_table *holders;
	struct futex_counter futex;
	struct acquisition_rates acquisitions;
	bool is_runtime_lock;
	uint64_t awaited_at; /* the end of the latest interval at which it had an open wait */
};

/* The part of an interval that only a timeline needs. Longer totals do not add it up. */
struct timeline_events {
	GArray *spans; /* struct span */
	size_t stack_budget;
	struct cost_table *in_idle;
};

struct totals {
	uint64_t started_at;
	uint64_t ended_at;
	double throttled_seconds;
	uint64_t burst_ns;
	struct cpu_split cpu_split;
	GArray *cpu_users; /* struct cpu_user; or NULL */
	unsigned int probes;
	bool lacks_locks;
	bool lacks_stacks;
	bool lacks_resolved_events;
	size_t stack_budget;
	struct durations durations[WAIT_KIND_COUNT];
	GHashTable *threads; /* struct thread_sums, by id */
	GHashTable *locks;   /* struct lock_sums, by address */
	GHashTable *lines;   /* struct line_sums, by key */
	struct cost_table *costs[COST_KIND_COUNT];
	GArray *blocked_times; /* struct blocked_time; or NULL */
	struct gc_sums collections;
	struct pause_sums pauses;
	struct client_sums client_sums;
	uint64_t longest_pause_ns;
	struct timeline_events *timeline_events; /* or NULL */
};

struct tracked_wait {
	struct open_wait wait;
	uint64_t wait_start;
	uint64_t first_seen_at;
	unsigned int sweeps_seen;
	unsigned int idle_holder_sweeps;
};

struct process_state {
	uint32_t id;
	pid_t pid;
	pid_t parent_pid;
	uint32_t job;
	double born_at; /* in seconds, on the clock of the times below */
	uint64_t first_seen_at;
	uint64_t seen_at;
	uint64_t swept_at;
	bool exited;
	uint32_t image; /* the newest that was read, which `facts` describes */
	struct process_facts facts;
	unsigned int stopped_threads; /* at the latest sweep, like `waiting` */
	struct waiting waiting[WAIT_KIND_COUNT];
	GHashTable *threads;		  /* struct thread_record, by id */
	GHashTable *locks;		  /* struct lock_record, by address */
	GHashTable *open_waits;		  /* struct tracked_wait, by thread */
	GHashTable *holds, *latest_waits; /* as blocked_times.c keeps them; or NULL */
	struct totals *totals;
	unsigned int interval_number;
	int lock_probe_problem;
	int timelines;
	GArray *events; /* struct process_event; NULL unless it keeps them */
};

void thread_record_unref(void *thread);

/* Each finds or adds one. */
struct thread_record *process_state_thread(struct process_state *process_state, thread_id id);
struct thread_sums *totals_thread(struct totals *totals, struct thread_record *thread);
struct lock_sums *totals_lock(struct totals *totals, const struct lock_identity *identity);

static inline bool has_lasted(double seconds)
{
	return seconds * NS_PER_SECOND >= MIN_AGREEMENT_NS;
}

static inline struct thread_sums *interval_thread(struct process_state *process_state, thread_id id)
{
	return totals_thread(process_state->totals, process_state_thread(process_state, id));
}

static inline struct lock_record *process_state_lock(const struct process_state *process_state,
						     remote_addr address)
{
	return g_hash_table_lookup(process_state->locks, NUMBER_KEY(address));
}
