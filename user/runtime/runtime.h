/*
 * What waitwho asks of a runtime: which threads exist, what each waits for, who holds that, and
 * what its stack is. Native code and each managed runtime differ only in how they answer.
 *
 * A managed runtime is asked first and the native one after it, so it answers only for the waits
 * that are its own. Workers make these calls, one at a time for each process. The target keeps
 * running meanwhile: every answer may be stale, and every pointer read from it may be garbage.
 */
#pragma once

#include "control.h"
#include "events.h"
#include "model/frame_rules.h"
#include "model/heap_census.h"
#include "model/heap_counters.h"
#include "model/resolved_events.h"
#include "model/stack.h"
#include "model/wait.h"
#include "symbols/address_space.h"

struct runtime_context {
	struct process *process;
	struct address_space *space;
	GHashTable *threads; /* struct raw_thread_state by inner tid, as of the latest sweep */
	GHashTable *tasks;   /* thread_id by handle, as of the latest task poll */
};

enum task_state {
	TASK_RUNNING,
	TASK_READY,	     /* it lacks only a native thread */
	TASK_IN_NATIVE_CODE, /* running or blocked there, together with its carrier thread */
	TASK_WAITING,
};

/* A thread that waits without a native one, so that the kernel cannot time it. */
struct task {
	remote_addr handle; /* the other operations take it in place of a thread pointer */
	enum task_state state;
	struct wait_cause cause; /* in the last two states */
	uint64_t fingerprint;	 /* the same for as long as one wait lasts, and seldom for longer */

	/* The rest is for a runtime that sums its tasks by stack, and so follows their waits
	 * itself. */
	uint64_t wait_start;
	struct stack *stack; /* the list owns these two */
	char *name;
	thread_id carrier; /* that is blocked with it, and so stands for it; or 0 */
	struct task_facts facts;
};

/* A GArray of them. */
GArray *task_list_new(void);

/* A thread at one moment: copied by BPF while it ran, or by a worker while it was blocked. */
struct thread_view {
	const struct user_regs *regs;
	const struct wait_cause *cause;
	struct stack_copy stack;
	const void *runtime_copy;
	size_t runtime_size;
	const uint8_t *lock_bytes; /* LOCK_BYTES of them, or NULL */
	bool is_hand_over;
	bool is_running;
	remote_addr checked_type; /* that it has just written to a cache of type checks, or 0 */
	uint64_t time;
	pid_t sampled_tid; /* set if BPF made the copy: as its own process knows it */
	pid_t blocked_tid; /* set if a worker made the copy: it has been blocked since `time` */
};

struct wait_meaning {
	enum wait_kind kind;
	enum activity activity;
	const struct lock_identity
		*lock; /* NULL unless it is a lock wait; lasts until the next call */
	bool timed;    /* the program will give up by itself */
};

enum runtime_match {
	RUNTIME_ABSENT,
	RUNTIME_UNREADABLE, /* present, but unsupported or still starting */
	RUNTIME_READY,
};

struct runtime_facts {
	char *version;
	char *problem; /* with RUNTIME_UNREADABLE */
	struct runtime_config config;
};

struct task_look {
	uint64_t now;
	bool wants_detail;
	bool wants_all; /* for a dump */
	bool is_at_sweep;

	/* The runtime sets these. */
	bool wants_more;      /* looks between the sweeps, even if it has listed nothing */
	double paced_seconds; /* of CPU time, on work that has a budget of its own */
};

/* For a runtime whose threads may wait without a native one. */
struct task_ops {
	/*
	 * Appends a struct task for each. A runtime with very many sums them by stack, and leaves
	 * out those that are running or idle and hold nothing.
	 */
	void (*list)(void *state, struct task_look *look, GArray *tasks);
};

enum task_place {
	IN_NO_TASK,
	IN_MAIN_TASK, /* the one for which the program has entered the scheduler */
	IN_SPAWNED_TASK,
};

/* For a runtime whose BPF code tells when an event loop's thread goes on to another task. */
struct scheduler_ops {
	bool (*is_worker)(void *state, const struct user_regs *thread);
	/* Of a worker. `stack` may be NULL. */
	enum task_place (*place_of)(const struct stack *stack);
};

/* A class's cache of type checks that may be flipping. */
struct polled_cache {
	remote_addr word;
	const char *class_name; /* lasts until the next call */
	remote_addr values[4];	/* some that it has just had, or 0 */
	bool flips_fast;
};

/* For a runtime that knows what is on a contended cache line. */
struct cache_line_ops {
	/* `objects`, which ends with 0, has likely starts of the one around `address`. */
	struct data_place (*name_place)(void *state, remote_addr address,
					const remote_addr *objects);
	/* Hot code uses `base` plus `offset`. True if that is a search of a class, now a suspect.
	 */
	bool (*note_hot_access)(void *state, remote_addr base, int64_t offset, bool writes);
	/* Appends a struct polled_cache for each suspect. The process has used `cpu_seconds` more.
	 */
	void (*poll_type_caches)(void *state, double cpu_seconds, GArray *polled);
	/* The type that `value` stands for in the cache at `word`, or NULL if it cannot be there.
	 */
	char *(*name_cached_type)(void *state, remote_addr word, remote_addr value);
};

/* For a runtime whose heap can be read. */
struct heap_ops {
	bool (*read_counters)(void *state, struct heap_counters *out);
	/* `reason` is what its BPF code gave for a tick during a collection. */
	struct gc_cause (*explain_reason)(uint64_t reason);
	/*
	 * Begins a walk, or goes on with it, until thread_cpu_seconds passes `deadline`. Returns
	 * the census once it is whole, with the names of the collection that was `wanted` at its
	 * beginning, if any.
	 */
	struct census *(*walk)(void *state, double deadline, remote_addr wanted);
	/* What each element that it has gained keeps alive. */
	struct weight (*weigh)(void *state, const struct collection *collection);
};

/* That are looked at, in one pool. */
#define MAX_CONNECTIONS 1024

struct pool_state {
	const GArray *waiters; /* in: thread_id */
	GArray *holders;       /* a thread_id for each connection whose holder is alive and known */
	unsigned int size;     /* 0 if unknown */
	unsigned int in_use;
	bool is_cut_short; /* at MAX_CONNECTIONS, so the counts are too low */
	unsigned int dead_holders;
	unsigned int passing; /* in use with no holder found, but too briefly for that to mean
				 anything */
	const char *why_unaccounted; /* a static sentence fragment, about any other connection */
	bool has_holders_by_frames; /* so `holders` is left to the caller, and `is_holders_stack` */
};

/* A pool of threads, as one of its workers leads to it. */
struct thread_pool_state {
	remote_addr address;
	unsigned int size; /* the threads that it has, or will start before it makes a task wait */
	unsigned int queued;
	bool awaits_own_queue;	/* this worker does */
	bool replaces_awaiting; /* it starts a spare for a worker that waits for a future */
};

/* For a runtime whose frames have frame rules. */
struct server_ops {
	/* What identifies the pool that `waiter` is asking at `frame`, one of `stack`'s; or 0. */
	remote_addr (*awaited_pool)(void *state, const struct thread_view *waiter,
				    const struct stack *stack, const struct frame *frame);
	char *(*name_pool)(void *state, const struct thread_view *waiter, const struct frame *frame,
			   remote_addr pool);
	bool (*read_pool)(void *state, remote_addr pool, struct pool_state *out);
	/* For a blocked thread whose `request` has a worker's frame. NULL if no rule is one. */
	bool (*read_thread_pool)(void *state, const struct user_regs *worker,
				 const struct request_state *request,
				 struct thread_pool_state *out);
	/* May be NULL if no pool `has_holders_by_frames`. */
	bool (*is_holders_stack)(void *state, remote_addr pool, const struct stack *stack);
};

/* A file or a connection that a thread's frames refer to. */
struct thread_descriptor {
	int descriptor;
	bool is_database;
	bool is_borrowed;	/* the reference cannot be left over from an earlier use */
	unsigned int backend;	/* PostgreSQL's pid, or 0 */
	bool is_in_transaction; /* false where the frames tell instead */
};

/* Where the kernel's cause, or BPF's, may not be the last word. Each may be NULL. */
struct refine_ops {
	/* True if `refine_cause` may now know more of a lasting block than it or BPF did. */
	bool (*needs_another_look)(void *state, const struct raw_thread_state *thread);
	/* Replaces `cause` if the frames show a lock that is built on a condition variable. */
	bool (*by_frames)(void *state, const struct thread_view *waiter, struct wait_cause *cause);
	/* What a holder was doing in a block, whose `stack` may be unknown. */
	enum activity (*activity)(void *state, const struct thread_view *holder,
				  const struct stack *stack, enum activity activity);
	/* True if the stack of the block that took up a hold says more than that of its release. */
	bool (*prefers_block)(const struct stack *release, const struct stack *block);
};

/* Zeros are the usual. */
struct runtime_traits {
	/* Given a copy of its frames, it finds the native ones too, where they matter. */
	bool unwinds_natively;
	/*
	 * The program runs only in tasks, which any thread may carry. So no thread is an event
	 * loop, and the runtime finds all of a thread's frames from its registers and its stack.
	 */
	bool has_only_carriers;
	/* It has no frames but native ones, and no waits of its own but on futexes. */
	bool has_native_frames;
	/* For the lock probe: the function that takes the lock in its first argument. */
	const char *lock_function;
	/* How its main thread's outermost function ends, if that is not the process's first thread.
	 */
	const char *main_suffix;
};

#define THREAD_DUMP_ADVICE "Take a thread dump with its own tools."

/* What a report says where the runtime cannot be read. */
struct runtime_words {
	const char *own_locks; /* completes "Waits for …, count as idle" */
	const char *advice;
};

struct runtime_ops {
	const char *name;
	const struct runtime_words *words;
	struct runtime_traits traits;

	/* These two work on every processor, so that a report can say what it leaves out. */

	/* True if the file is the runtime's, and not the program's. Any thread may ask. Optional.
	 */
	bool (*owns_file)(const struct binary *binary, const char *path, const char *name);
	/* Sets `state` only with RUNTIME_READY. `context` outlives it. */
	enum runtime_match (*open)(const struct runtime_context *context,
				   struct runtime_facts *facts, void **state);

	/* A managed runtime that can be RUNTIME_READY has all of these. */

	void (*close)(void *state);
	/* These two return false for a cause that is not its own. A global lock is a WAIT_GVL. */
	bool (*explain)(void *state, const struct wait_cause *cause, struct wait_meaning *out);
	bool (*find_holder)(void *state, const struct wait_cause *cause, struct holder *out);
	/* Appends to the frames that the native runtime found, and may trim those. */
	void (*add_frames)(void *state, const struct thread_view *thread, GPtrArray *frames);
	/* Called last at each sweep. Adds its limits, its blind spots, and any pauses since the
	 * last. */
	void (*report)(void *state, struct process_facts *facts);

	/* And these, unless it `has_only_carriers` or `has_native_frames`. */

	/* Called first at each sweep. Those may have it too. */
	void (*list_threads)(void *state);
	char *(*thread_name)(void *state, const struct thread_view *thread);
	/* Does for a blocked thread what the runtime's BPF code would, had it seen it block. */
	bool (*refine_cause)(void *state, const struct raw_thread_state *thread,
			     struct wait_cause *cause);
	/* Learns what it can of a lock from one of its waiters. */
	void (*study_wait)(void *state, const struct thread_view *waiter,
			   const struct stack *stack);
	/* Copies a blocked thread's frames as BPF would. Returns the bytes written. */
	size_t (*copy_frames)(void *state, const struct user_regs *regs, struct runtime_copy *out);

	/* Optional. A group that is there has all its members, but for `refine`. */

	/* After a sweep: appends a struct blame_event for holders that no hand-over will show. */
	void (*add_blame)(void *state, GArray *blames);
	/* The thread whose end this one waits for, with no timeout; or 0. */
	thread_id (*joined_thread)(void *state, const struct raw_thread_state *thread);
	/* Appends a struct thread_descriptor for each that it can find. */
	void (*list_descriptors)(void *state, const struct user_regs *thread, GArray *descriptors);
	/* True if the thread runs an event loop with several tasks, which need not be clients'. */
	bool (*loop_has_waiters)(void *state, const struct user_regs *thread);
	/* After each sweep, for one that learns more for its BPF code as the process runs. */
	void (*configure)(void *state, struct runtime_config *config);
	struct refine_ops refine;
	const struct scheduler_ops *scheduler;
	const struct task_ops *tasks;
	const struct server_ops *servers;
	const struct heap_ops *heap;
	const struct cache_line_ops *cache_lines;
};

struct runtime {
	const struct runtime_ops *ops; /* NULL if there is none */
	void *state;
};

static inline bool has_only_carriers(const struct runtime *runtime)
{
	return runtime->ops && runtime->ops->traits.has_only_carriers;
}

/* True if there is one, and it knows more of its threads than the kernel does. */
static inline bool knows_threads(const struct runtime *runtime)
{
	return runtime->ops && !has_only_carriers(runtime) &&
	       !runtime->ops->traits.has_native_frames;
}

/* It lacks `thread_name`, `refine_cause`, `copy_frames` and `report`. */
extern const struct runtime_ops native_runtime;

/* The managed runtimes. The list ends with NULL. */
const struct runtime_ops *const *managed_runtimes(void);

/* True if any of them owns the file. For binary_cache_new. */
bool is_runtime_file(const struct binary *binary, const char *path);
