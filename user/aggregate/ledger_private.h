/* The records of ledgers and accounts, for the files that keep them. */
#pragma once

#include "aggregate/ledger.h"
#include "aggregate/timeline.h"
#include "base/lock_site.h"

#define MAX_THREADS 32768

/* Counted, since an account may outlast the ledger's memory of a thread. */
struct thread_record {
	thread_id id;
	pid_t tid;
	pid_t inner_tid;
	char kernel_name[THREAD_NAME_BYTES + 1];
	char *own_name;
	bool is_guest;
	bool exited;
	uint64_t met_at;
	uint64_t seen_at;
	unsigned int used_on_page;
	struct thread_times times;
	/* Its blocked time as it left the kernel, and the part that has been given a kind. */
	uint64_t expected_ns;
	uint64_t explained_ns;
	/* Its latest wait that a sweep found to be a follower's, and so idle to its end. */
	uint32_t following_wait;
};

/* A call for a lock that the lock probe saw. */
struct take_record {
	struct stack *stack;
	thread_id thread;
	uint64_t time;
	uint64_t probed_until; /* up to then, the probe would have seen the thread's next call */
};

struct lock_record {
	struct lock_identity identity;
	uint64_t used_at;
	struct stack *waiter_stack; /* the latest */

	/* Set while its holders wait for work in the function that takes it. */
	struct stack *leader;
	bool was_voted_on;
	bool lost_last_vote;
	uint64_t led_until;
	unsigned int followers; /* at the latest sweep */

	/*
	 * Whom the latest sweep that could tell found holding it, and when it last changed hands.
	 * The weight is the waiting that the hold had caused by then, if it was a long one.
	 */
	struct attribution seen_holder;
	enum activity seen_holder_activity;
	uint64_t handed_over_at;
	uint64_t charged_at;

	GArray *takes; /* struct take_record, the latest first; NULL for none */
};

struct thread_sums {
	struct thread_record *thread;
	uint64_t running_ns;
	uint64_t stalled_ns;
	uint64_t wait_ns[WAIT_KIND_COUNT];
};

/* Of the lock probe's watches. */
struct take_rates {
	double sum; /* of the takes a second in each that could tell */
	unsigned int counted;
	unsigned int uncounted;
};

struct lock_sums {
	struct lock_identity identity;
	struct wait_tally waited; /* longest_ns is of the waits that ended */
	uint64_t brief_ns;
	uint64_t brief_waits;
	struct blame_tally blamed;
	double hold_weights[ACTIVITY_COUNT];
	remote_addr inner_lock;
	thread_id longest_thread;
	struct cost_table *waiters;
	struct cost_table *holders;
	struct futex_tally futex;
	struct take_rates takes;
	bool is_runtime_lock;
	uint64_t awaited_at; /* the end of the latest page at which it had an open wait */
};

/* The part of a page that only a timeline needs. Accounts do not add it up. */
struct trail {
	GArray *intervals; /* struct interval */
	size_t stack_budget;
	struct cost_table *in_idle;
};

struct account {
	uint64_t started_at;
	uint64_t ended_at;
	double throttled_seconds;
	uint64_t burst_ns;
	unsigned int probes;
	bool lacks_locks;
	bool lacks_stacks;
	bool lacks_readings;
	size_t stack_budget;
	struct durations durations[WAIT_KIND_COUNT];
	GHashTable *threads; /* struct thread_sums, by id */
	GHashTable *locks;   /* struct lock_sums, by address */
	GHashTable *lines;   /* struct line_sums, by key */
	struct cost_table *running;
	struct cost_table *in_io;
	struct cost_table *in_await;
	struct cost_table *in_unknown;
	struct cost_table *in_gc;
	struct cost_table *asking_gc;
	struct cost_table *collecting;
	struct gc_sums collections;
	struct pause_sums pauses;
	uint64_t longest_pause_ns;
	struct trail *trail; /* or NULL */
};

struct tracked_wait {
	struct open_wait wait;
	uint64_t wait_start;
	uint64_t first_seen_at;
	unsigned int sightings;
	unsigned int idle_holder_sightings;
};

struct ledger {
	uint32_t id;
	pid_t pid;
	pid_t parent_pid;
	double born_at; /* in seconds, on the clock of the times below */
	uint64_t seen_at;
	uint64_t swept_at;
	bool exited;
	uint32_t image; /* the newest that was read, which `facts` describes */
	struct process_facts facts;
	unsigned int stopped_threads; /* at the latest sweep, like `waiting` */
	struct waiting waiting[WAIT_KIND_COUNT];
	GHashTable *threads;	/* struct thread_record, by id */
	GHashTable *locks;	/* struct lock_record, by address */
	GHashTable *open_waits; /* struct tracked_wait, by thread */
	struct account *page;
	unsigned int page_number;
	int lock_probe_problem;
	int timelines;
	GArray *events; /* struct process_event; NULL unless it keeps them */
};

struct thread_record *thread_record_new(thread_id id);
void thread_record_unref(void *thread);

/* Each finds or adds one. */
struct thread_record *ledger_thread(struct ledger *ledger, thread_id id);
struct thread_sums *account_thread(struct account *account, struct thread_record *thread);
struct lock_sums *account_lock(struct account *account, const struct lock_identity *identity);

static inline bool has_lasted(double seconds)
{
	return seconds * NS_PER_SECOND >= MIN_AGREEMENT_NS;
}

static inline struct thread_sums *page_thread(struct ledger *ledger, thread_id id)
{
	return account_thread(ledger->page, ledger_thread(ledger, id));
}

static inline struct lock_record *ledger_lock(const struct ledger *ledger, remote_addr address)
{
	return g_hash_table_lookup(ledger->locks, NUMBER_KEY(address));
}

/* In ledger_readings.c. */
void add_reading(struct ledger *ledger, const struct reading *reading);

/* In followers.c. `sightings` has the reading's, by thread. */
void find_leaders(struct ledger *ledger, const struct reading *reading, GHashTable *sightings);
bool is_follower(const struct lock_record *lock, const struct stack *waiter);
/* The same, or the thread's `wait`, which has ended, was a follower's at the last sweep. */
bool is_following(const struct thread_record *thread, const struct lock_record *lock, uint32_t wait,
		  const struct stack *waiter);

/* The threads inside the function from which a waiter asked for its lock, less its waiters. */
struct company {
	unsigned int count;
	unsigned int idle_count;     /* that wait for work */
	const struct sighting *only; /* if there is just one */
	const struct sighting *idle;
};

/* In company.c. `companies` keeps one sweep's searches, each of which goes through every thread. */
GHashTable *companies_new(void);
struct company company_of(GHashTable *companies, GHashTable *sightings,
			  const struct sighting *waiter);

/* In open_waits.c. */
GHashTable *tracked_waits_new(void);
void note_holders(struct ledger *ledger, GHashTable *sightings);
void track_open_waits(struct ledger *ledger, const struct reading *reading, GHashTable *sightings);

/* In lines.c. */
GHashTable *line_sums_new(void);
void ledger_add_lines(struct ledger *ledger, const struct reading *reading);
void account_add_lines(struct account *account, const struct account *more);
void describe_lines(struct process_snapshot *process, const struct account *account);

/* In trail.c. */
struct trail *trail_new(void);
void trail_free(struct trail *trail);
void trail_add_interval(struct ledger *ledger, const struct timed_interval *timed, uint64_t now);
void trail_add_open_holds(struct ledger *ledger);

/* In takes.c. */
void add_take(struct ledger *ledger, const struct take *take);
void add_take_news(struct ledger *ledger, const struct take_news *news);
/* Sets `taken_at` and `acquisitions_per_second`, and says in `limits` what the probe missed. */
void describe_takes(struct process_snapshot *process, const struct ledger *ledger,
		    const struct account *account);
