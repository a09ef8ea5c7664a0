/* A stretch of time, as immutable plain data. Detectors and reports read only this. */
#pragma once

#include "aggregate/costs.h"
#include "model/cpu_users.h"

struct thread_snapshot {
	thread_id id;
	pid_t tid;	 /* 0 if it has none */
	pid_t inner_tid; /* as its own process sees it */
	char *name;
	unsigned int count; /* for a sum of tasks: those that are stuck, or else the most at once */
	bool exited;
	double running_seconds;
	double wait_seconds[WAIT_KIND_COUNT];
	/* Its `cpu` wait, less the brief spells that any wake-up costs. */
	double stalled_seconds;
	double longest_away_seconds; /* of an event loop */
};

/* The waits of one kind that finished, by their whole length. */
struct durations {
	uint64_t counts[DURATION_BUCKETS];
	double seconds;
};

void durations_add(struct durations *to, const struct durations *more);

/* Sampled waiting for a lock, by what its holders were doing meanwhile. */
struct hold_split {
	double idle_seconds; /* waiting for work, in the function that takes the lock */
	double io_seconds;   /* waiting for I/O there, on a descriptor that is not known */
	double busy_seconds;
	/* The sweeps that found a holder reading input, and those that found one in other I/O. */
	double input_looks;
	double other_io_looks;
};

void hold_split_add(struct hold_split *to, struct hold_split more, double weight);

static inline double hold_split_seconds(struct hold_split split)
{
	return split.idle_seconds + split.io_seconds + split.busy_seconds;
}

/* The threads that have been seen to wait for work with one lock. */
struct leaders {
	uint64_t paths; /* of each, as stack_path_bits gives it */
	thread_id latest;
	double age_seconds; /* of its wait */
	bool take_turns;
};

struct lock_snapshot {
	struct lock_identity identity; /* always named */
	bool named_by_site;
	double wait_seconds;
	/* Parts of that, during which the holder or a woken waiter lacked a CPU, or the GVL. */
	double starved_seconds;
	double behind_gvl_seconds;
	double blocked_holder_seconds; /* and during which the GVL's holder slept */
	double hogged_seconds;	       /* or had run for HOG_NS */
	double runnable_seconds;       /* in which a woken waiter lacked a CPU */
	double stalled_seconds;	       /* the same, in long stretches only */
	double brief_seconds;	       /* and that was in waits of up to BRIEF_NS */
	enum activity hold_activity;   /* what its holders did for most of that, if one thing */
	remote_addr inner_lock;	       /* with ACTIVITY_LOCKING: the lock that they waited for */
	uint64_t waits;
	uint64_t brief_waits;
	uint64_t hand_overs;
	double unchanged_seconds; /* since it last changed hands, also before this stretch */
	double longest_ended_seconds;
	thread_id longest_ended_thread;
	GArray *waiters;	    /* struct cost, costliest first */
	GArray *holders;	    /* the same; they add up to no more than wait_seconds */
	struct futex_counter futex; /* from the on-demand probe's bursts only */

	struct durations durations;

	struct hold_split holds;   /* with those of the last few sweeps, however short the window */
	struct stack *idle_holder; /* the latest that waited for work or input with it; or NULL */
	struct leaders leaders;
	struct stack *latest_waiter;
	double since_idle_seconds;
	/* It is held up while one holder stays at anything but waiting for work, or has exited. */
	bool is_held_up;
	double held_up_seconds; /* a part of `wait_seconds`, which `holds` leaves out */
	double longest_held_up_seconds;
	thread_id longest_held_up_thread;

	bool is_runtime_lock;		/* and so one that the lock probe may see taken */
	double acquisitions_per_second; /* while that was armed; 0 if it saw too little */
	struct stack *taken_at; /* by its stuck holder, else by its costliest; NULL if unknown */

	const struct open_wait *first_wait;  /* the others follow by `next_for_lock` */
	const struct open_wait *oldest_wait; /* NULL, like the last, if it has no open wait */
};

/* A wait for a lock that had not ended at the latest sweep. */
struct open_wait {
	struct stack *stack;
	thread_id thread;
	remote_addr lock;
	double age_seconds;	 /* at least */
	double seconds;		 /* the part within the run */
	double unblamed_seconds; /* the part that no hand-over has blamed on a holder */
	bool timed;
	/* Two sweeps, well apart, saw this same wait behind this same holder. */
	bool confirmed;

	struct holder holder;
	thread_id exited_holder; /* if that has exited while it was watched; else 0 */
	enum activity holder_activity;
	const char *holder_phrase; /* static: its runtime's words for that; or NULL */
	struct stack *holder_stack;
	/* On at least two sweeps, and half of them, the holder was waiting for work. */
	bool holder_went_idle;
	/* With an unknown holder: the one other thread in the function that takes the lock, or 0.
	 * Then `holder_stack` is its stack. */
	thread_id suspect;
	struct stack *suspect_stacks[MAX_NAMED_SUSPECTS]; /* of the holder's `suspects` */

	const struct open_wait *next_for_lock;
};

/* Releases its stacks. */
void open_wait_clear(void *data);

/* One thread's waiting, at one place, behind one hold that its chains have led to. */
struct blocked_time {
	struct chained_wait wait; /* the latest */
	double seconds;
	/* For which that hold has kept threads waiting. It is 0 until two sweeps have agreed. */
	double longest_seconds;
	unsigned int waits;    /* that sweeps have seen */
	unsigned int timeouts; /* those of them that ended while the hold went on */
	uint64_t seen_at;
};

/* Threads that queue on a lock behind a leader, and so count as idle. */
struct idle_pool {
	remote_addr lock;
	struct stack *leader;
	unsigned int followers; /* at the latest sweep */
	bool is_in_doubt;	/* they may as well be stuck behind a wait for a reply */
	GArray *costs;		/* struct cost: their waiting */
};

/* A cache line that CPUs fight over. */
struct line_snapshot {
	struct line_facts facts;
	double seconds;	 /* of CPU time; an estimate */
	GArray *stalled; /* struct cost, costliest first; they add up to `seconds` */
	GArray *writers; /* the same, unless none was seen */
};

enum sharing line_main_sharing(const struct line_snapshot *line);
/* The method that stalls most on it, or NULL. */
const struct frame *line_main_user(const struct line_snapshot *line);

enum probe {
	PROBE_SCHED = 1 << 0,
	PROBE_TICK = 1 << 1,
	PROBE_FUTEX = 1 << 2,
	PROBE_LOCK = 1 << 3,
	PROBE_LINE = 1 << 4,
	PROBE_WATCHPOINT = 1 << 5,
	PROBE_PMU = 1 << 6,
	PROBE_HEAP_WALK = 1 << 7,
};

/* The threads that the latest sweep found in a wait of one kind. */
struct waiting {
	unsigned int threads;
	double longest_seconds;
};

static inline void count_waiting(struct waiting *waiting, double age_seconds)
{
	waiting->threads++;
	waiting->longest_seconds = MAX(waiting->longest_seconds, age_seconds);
}

/* Time without a CPU, split by who had the CPUs meanwhile; an estimate. */
struct cpu_split {
	double behind_own_job;
	double behind_others;
};

static inline void cpu_split_add(struct cpu_split *to, struct cpu_split more)
{
	to->behind_own_job += more.behind_own_job;
	to->behind_others += more.behind_others;
}

/* The time that is kept by thread and stack, apart from that of locks and cache lines. */
enum cost_kind {
	COSTS_RUNNING,
	COSTS_IO,
	COSTS_AWAIT, /* for a result, inside a request or a job */
	COSTS_UNKNOWN,
	COSTS_OUTSIDE_LOCK, /* a file's or a database's */
	COSTS_PAUSED,
	COSTS_ASKING_PAUSE, /* the part of that in pauses which the threads asked for */
	COSTS_COLLECTING,   /* in collections that they ran themselves; sampled */
	COSTS_AWAY,	    /* of event loops, in long stretches away from their polls */
	COST_KIND_COUNT,
};

struct process_snapshot {
	uint32_t id;	/* unlike the pid, never reused */
	uint32_t image; /* the id that BPF has for it since its latest exec */
	pid_t pid;
	pid_t parent_pid; /* or, once that has exited, the nearest ancestor that has not */
	uint32_t job; /* the id of its furthest watched ancestor in the same cgroup, or its own */
	double age_seconds; /* since it started, not since it was first watched */
	bool exited;
	bool is_hidden; /* stopped, or its resolved events are overdue: its waits cannot be seen
			   just now */
	unsigned int unlisted_threads; /* live ones, in a snapshot that has no time */
	bool is_repeated; /* it is backed off, and this is what its last resolved events showed */
	bool has_tasks;	  /* threads that are sampled, whose brief waits look like longer ones */
	struct process_facts facts;
	bool has_executable; /* else its name is its first thread's, which it can change at will */
	unsigned int probes; /* those that gave data */
	double watched_seconds;
	double running_seconds;
	double wait_seconds[WAIT_KIND_COUNT];
	double burst_seconds; /* for which its threads lacked a CPU in its own brief bursts */
	struct cpu_split cpu_split;
	GArray *cpu_users;			     /* struct cpu_user; or NULL */
	struct durations durations[WAIT_KIND_COUNT]; /* for locks, pools and the GVL */
	struct waiting waiting[WAIT_KIND_COUNT];
	GArray *threads; /* struct thread_snapshot, by id */
	GArray *locks;	 /* struct lock_snapshot, costliest first; the GVL is one, and each pool */
	GHashTable *locks_by_address; /* may be NULL */
	GArray *open_waits; /* struct open_wait, by thread. If it exited: those that it died in. */
	GArray *blocked_times; /* struct blocked_time; NULL if there is none */
	uint64_t swept_at;
	GArray *idle_pools;		/* struct idle_pool */
	GArray *costs[COST_KIND_COUNT]; /* struct cost, costliest first */
	double longest_pause_seconds;
	GArray *lines; /* struct line_snapshot, costliest first */
	double line_seconds[SHARING_COUNT];
};

struct snapshot {
	double duration_seconds;
	int64_t ended_at; /* in microseconds since 1970 */
	char *host;	  /* NULL if a recording does not say */
	uint64_t lost_events;
	/* Of one interval: the CPU time that the machine spent on all but waitwho; 0 if unknown. */
	double machine_cpu_seconds;
	/* Where a whole node is watched: the part of that in processes that were too young to be.
	 */
	double unwatched_cpu_seconds;
	GPtrArray *processes;	/* struct process_snapshot, in the order in which they were met */
	GPtrArray *limits;	/* sentences that hold for the whole run */
	GPtrArray *blind_spots; /* those of them that could hide a finding */
};

struct snapshot *snapshot_new(void);
struct snapshot *snapshot_ref(struct snapshot *snapshot);
/* Drops one reference. Any thread may. */
void snapshot_free(struct snapshot *snapshot);
/* `host` may be any bytes, or NULL. */
void snapshot_set_host(struct snapshot *snapshot, const char *host);
/* Adds a limit that could hide a finding in any process, and so makes the verdict `unsure`. */
void snapshot_blind_spot(struct snapshot *snapshot, const char *limit);
/* Adds the limits and the blind spots that it does not have yet. */
void snapshot_add_limits(struct snapshot *snapshot, const struct snapshot *from);

struct process_snapshot *process_snapshot_new(void);
const struct process_snapshot *process_snapshot_ref(const struct process_snapshot *process);
/* Drops one reference. Any thread may. */
void process_snapshot_free(void *process);

/*
 * Indexes `locks`, and links them and `open_waits` to each other, so that no detector has to
 * search. Call it again after changing either.
 */
void process_snapshot_link(struct process_snapshot *process);

// NOLINTBEGIN(bugprone-macro-parentheses): `wait` is declared
#define for_each_wait_for(wait, lock)                                 \
	for (const struct open_wait *wait = (lock)->first_wait; wait; \
	     (wait) = (wait)->next_for_lock)
// NOLINTEND(bugprone-macro-parentheses)

/* The orders in which `threads`, `locks` and `open_waits` are kept. */
int compare_locks(const void *a, const void *b);
int compare_threads(const void *a, const void *b);
int compare_open_waits(const void *a, const void *b);

/* These return NULL if there is none. */
const struct process_snapshot *find_live_process(const struct snapshot *snapshot, pid_t pid);
const struct thread_snapshot *find_thread(const struct process_snapshot *process, thread_id id);
const struct lock_snapshot *find_lock(const struct process_snapshot *process, remote_addr address);
const struct open_wait *find_open_wait(const struct process_snapshot *process, thread_id thread);

/* The set of `pids`, a GArray of pid_t, and of their descendants among the snapshot's processes. */
GHashTable *family_of(const struct snapshot *snapshot, const GArray *pids);

/* The confirmed wait of the holder of `wait`'s lock, or of the thread that it joins; or NULL. */
const struct open_wait *holders_wait(const struct process_snapshot *process,
				     const struct open_wait *wait);

/* For a lock whose name is a common class: where waiting for it costs most. Else NULL. */
const struct frame *common_lock_site(const struct lock_snapshot *lock);

/* True for a stuck rwlock whose readers were seen to be at work, and none of them stuck. */
bool is_held_by_readers(const struct lock_snapshot *lock);

/* What its threads lost for lack of a CPU: their own, or that of a lock's holder. */
double starved_seconds(const struct process_snapshot *process);

/* True for a Mutex that is slow to change hands mainly because its threads lack the GVL. */
bool is_behind_gvl(const struct lock_snapshot *lock);

/* `"worker" (tid 12)`, or the name alone for a thread with no tid. */
char *thread_label(const struct thread_snapshot *thread);

/* All the time that the threads were not idle. */
double working_seconds(const struct process_snapshot *process);
double thread_working_seconds(const struct thread_snapshot *thread);

/* What a wait of `seconds` has cost. For a sum of tasks that is more, though some came later. */
double seconds_of_all(const struct process_snapshot *process, thread_id id, double seconds);

/* `seconds` as a part of the working time. */
double share_of_work(const struct process_snapshot *process, double seconds);
