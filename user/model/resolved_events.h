/* What a worker learned of one process between two sweeps: plain data, with everything named. */
#pragma once

#include "kernel_counters.h"
#include "model/chain.h"
#include "model/clients.h"
#include "model/container.h"
#include "model/heap_census.h"
#include "model/heap_history.h"
#include "model/line_facts.h"
#include "model/pauses.h"
#include "model/servers.h"
#include "model/stack.h"
#include "model/unanswered.h"
#include "model/wait.h"

enum analysis {
	ANALYSIS_UNREADABLE,
	ANALYSIS_NATIVE, /* a managed runtime whose insides could not be read */
	ANALYSIS_FULL,
	ANALYSIS_COUNT,
};

const char *analysis_name(enum analysis analysis);

struct heap_facts {
	bool is_read;
	struct heap_counters counters; /* at the latest sweep that could read them */
	struct gc_sums sums;	       /* in the time that the events or the snapshot cover */
	struct heap_history *history;  /* may be NULL, like the next */
	struct heap_survey *survey;
};

struct process_facts {
	char *name;	     /* the executable's; NULL if that could not be read */
	char *title;	     /* as people know it, if that is by another name; else NULL */
	char *script;	     /* or main class, if a stack has shown it; else NULL */
	const char *runtime; /* static */
	char *runtime_version;
	struct container *container; /* NULL outside a pod */
	pid_t container_pid;
	enum analysis analysis;
	GPtrArray *limits;	   /* sentences */
	GPtrArray *blind_spots;	   /* those of them that could hide a finding, each with advice */
	double throttled_seconds;  /* by CPU limits, in the time that the events or the snapshot
				    * cover
				    */
	remote_addr lock_function; /* for the lock probe; 0 if its runtime has none */
	unsigned int cpus;	   /* that its busy threads may run on; 0 if unknown */
	double busy_cpus;	   /* of those, with anybody's work, if they are not all; else 0 */
	uint64_t cpu_set;   /* equal for processes that may run on the same ones; 0 if unknown */
	uint64_t cgroup;    /* equal for processes in the same cgroups; 0 if unknown */
	char *cgroup_paths; /* a GRefString with a line for each; NULL if unknown */
	uint64_t cpu_limit; /* equal for those that one limit throttles; 0 if unknown */
	char *cpu_limit_cgroup; /* or NULL */
	double cpu_quota;	/* of that cgroup, in CPUs; 0 if unknown */
	struct collector collector;
	struct pause_sums pauses; /* in the time that the events or the snapshot cover */
	uint64_t resident_bytes;  /* 0 if unknown */
	struct heap_facts heap;
	struct client_sums client_sums; /* in the time that the events or the snapshot cover */
	struct client_facts *clients;	/* NULL unless some have lately waited */
	struct unanswered_facts unanswered;
	struct server_facts *servers; /* may be NULL, like the next */
	GArray *in_transaction; /* thread_id, shared, or NULL: blocked with uncommitted work */
	unsigned int pinned_carriers; /* 0 unless that is all that may run its tasks */
	GArray *lasting_waits; /* struct thread_activity, shared: not for work, a lock or a pool */
	GArray *all_threads;   /* the same, only for a dump */
	/* The same for each event loop that was lately seen away. Its age is 0 if it is back. */
	GArray *event_loops;
	GArray *chained_waits; /* struct chained_wait, shared; or NULL, like the next */
	GArray *sessions;      /* struct database_session */
};

/* Adds a valid copy of `bytes` to a list of limits, unless it is there or the list is full. */
void add_sentence(GPtrArray *sentences, const char *bytes);

void process_facts_init(struct process_facts *facts);
void process_facts_copy(struct process_facts *to, const struct process_facts *from);
void process_facts_clear(struct process_facts *facts);
/* Adds a sentence to `limits`, unless it is there. For what costs a finding only some detail. */
void process_facts_limit(struct process_facts *facts, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The same for what could hide a finding, and so makes the verdict `unsure`. */
void process_facts_blind_spot(struct process_facts *facts, const char *advice, const char *format,
			      ...) G_GNUC_PRINTF(3, 4);

/* Each of the records below begins with this. */
struct attribution {
	struct stack *stack; /* may be NULL */
	thread_id thread;
	remote_addr lock; /* 0 if no lock is involved */
	/* The nanoseconds that `stack` stands for. Stacks split exact sums in this proportion. */
	double weight;
};

struct timed_wait {
	struct attribution of;
	enum wait_kind kind;
	uint32_t wait; /* which of the thread's waits, if it is a single one; else 0 */
	struct wait_counter time;
	bool is_runtime_lock;
	uint16_t bucket; /* of the waits that finished */
	enum activity activity;
};

void wait_counter_add(struct wait_counter *to, const struct wait_counter *more);

/* When a wait or a hold was. Its time is in the kernel counters too. */
struct timed_span {
	struct attribution of;
	enum wait_kind kind;
	uint32_t wait;
	uint64_t start;
	uint64_t woken_at; /* from then on it lacked only a CPU */
	uint64_t end;
	bool is_hold;
	bool goes_on; /* the wait began earlier */
};

/* Exact blame, a sample of a holder's stack, or both. */
struct blame_event {
	struct attribution of;
	struct blame_counter time;
	bool is_hand_over_sample;
	enum activity activity; /* for most of that hold */
	bool reads_input; /* a holder at this place was sampled in a read that may bring work */
	remote_addr inner_lock; /* that it waited for meanwhile, or 0 */
};

struct futex_calls {
	struct attribution of;
	struct futex_counter counts;
};

/* From the lock probe: the stack at which a thread took a lock, or asked for it. */
struct acquisition {
	struct attribution of;
	uint64_t time;
};

/* Ticks during collections, or the stack that started one. */
struct collecting {
	struct attribution of;
	uint64_t ns;
};

/* An event loop's long stretches away from its poll, or a sample of its stack in one. */
struct loop_absence {
	struct attribution of;
	uint64_t ns;
	uint64_t longest_ns;
	uint32_t ended;
};

/* A tick on a contended cache line, or a write to it. */
struct line_cost {
	struct attribution of;
	remote_addr line; /* its key */
	uint64_t stalled_ns;
	uint64_t writing_ns; /* only a weight among its writers */
};

/* A thread that has no native one of its own. Its waits are among the others. */
struct task_time {
	thread_id thread;
	bool has_ended;
	uint64_t running_ns; /* which its carrier threads' times have too */
	uint64_t met_at;     /* by the first task poll that had it */
	uint64_t listed_at;  /* and by the latest */
	unsigned int count;  /* the most that it has stood for at once, if it is a sum; else 0 */
};

/* What a runtime tells of tasks that it has summed by stack. Only the first two are recorded. */
struct task_facts {
	unsigned int count; /* 0 if it only shows who had a lock or a connection */
	const char *phrase; /* static; completes "it is …", or NULL */
	bool is_summed;	    /* the task poll sets it */
	bool has_descriptor;
	int descriptor; /* that the first of them waits on */
	bool is_output;
	bool is_idle; /* whatever its frames suggest, or else it is listed only as a holder */
	bool is_piling_up;
	bool has_busy_consumer;
};

/* A thread as the sweep found it. */
struct thread_state {
	struct attribution of;
	enum activity activity;
	bool is_waiting;
	enum wait_kind kind; /* if it is */
	uint32_t wait;
	uint64_t wait_start; /* identifies a wait across sweeps */
	double age_seconds;
	double unblamed_seconds;
	bool timed;
	struct holder holder; /* if it waits for a lock */
	bool reads_input;     /* with ACTIVITY_IO: from something that may bring work */
	struct task_facts task;
};

static inline bool thread_waits_for_work(const struct thread_state *state)
{
	return state->activity == ACTIVITY_WAITING_FOR_WORK || state->reads_input;
}

struct resolved_events {
	uint32_t image;
	uint64_t time;
	/* Else its image has since ended: its time counts, but what it says of open waits does not.
	 */
	bool is_current;
	struct process_facts facts;
	GHashTable *locks;	  /* struct lock_identity, by address */
	GHashTable *thread_names; /* the program's own, by thread_id */
	GArray *waits;		  /* struct timed_wait */
	GArray *blames;		  /* struct blame_event */
	GArray *futex_calls;	  /* struct futex_calls */
	GArray *acquisitions;	  /* struct acquisition */
	GArray *running;	  /* struct attribution, from the tick */
	GArray *collecting;	  /* struct collecting */
	GArray *absences;	  /* struct loop_absence */
	GArray *tasks;		  /* struct task_time */
	GArray *thread_states;	  /* struct thread_state */
	GHashTable *lines;	  /* struct line_facts, by key */
	GArray *line_costs;	  /* struct line_cost */
	bool has_timeline;
	GArray *spans; /* struct timed_span */
};

struct resolved_events *resolved_events_new(void);
struct resolved_events *resolved_events_ref(struct resolved_events *resolved);
/* Accepts NULL. */
void resolved_events_unref(struct resolved_events *resolved);

/* Makes `lock` known to the resolved events, and returns its address. NULL gives 0. */
remote_addr resolved_events_mention(struct resolved_events *resolved,
				    const struct lock_identity *lock);

/* Finds or adds one. */
struct line_facts *resolved_events_line(struct resolved_events *resolved, remote_addr key);

/* Releases any record that begins with a struct attribution. */
void attribution_clear(void *record);
