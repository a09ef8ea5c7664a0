/* The words for a wait that the runtimes, the snapshot and the reports share. */
#pragma once

#include "base/base.h"

/* The kernel's serial for a thread: unlike a tid, never reused. 0 is no thread. */
typedef uint32_t thread_id;

enum wait_kind {
	WAIT_LOCK,
	WAIT_GVL,
	WAIT_POOL,
	WAIT_AWAIT,
	WAIT_GC,
	WAIT_CPU,
	WAIT_IO,
	WAIT_IDLE,
	WAIT_UNKNOWN,
	WAIT_KIND_COUNT,
};

const char *wait_kind_name(enum wait_kind kind);

/* What a thread is doing. For a lock's holder, it decides between follower, orphan and long wait.
 */
enum activity {
	ACTIVITY_UNKNOWN,
	ACTIVITY_RUNNING,
	ACTIVITY_LOCKING,
	ACTIVITY_WAITING_FOR_WORK, /* accept, an event loop, a queue */
	ACTIVITY_WAITING_FOR_ROOM, /* in a queue that is full */
	ACTIVITY_SLEEPING,
	ACTIVITY_JOINING, /* waiting for a thread, a child or a barrier */
	ACTIVITY_IO,
	ACTIVITY_STOPPED,
	ACTIVITY_PAUSED,       /* by its runtime, with all the other threads */
	ACTIVITY_ASKING_PAUSE, /* waiting for a collection or another pause that it asked for */
	ACTIVITY_WAITING_FOR_CONNECTION,
	ACTIVITY_COUNT,
};

/* Completes "the thread is …", or NULL for an unknown activity. */
const char *activity_phrase(enum activity activity);

/* The same in a server's terms, as far as a thread's frames tell. */
enum frame_activity {
	FRAME_ACTIVITY_UNKNOWN,
	FRAME_ACTIVITY_RUNNING,
	FRAME_ACTIVITY_IDLE,
	FRAME_ACTIVITY_SLEEP,
	FRAME_ACTIVITY_LOCK,
	FRAME_ACTIVITY_POOL,
	FRAME_ACTIVITY_IO,
	FRAME_ACTIVITY_SOCKET,
	FRAME_ACTIVITY_HTTP,
	FRAME_ACTIVITY_QUERY,
	FRAME_ACTIVITY_FUTURE,
	FRAME_ACTIVITY_LATCH,
	FRAME_ACTIVITY_QUEUE,
	FRAME_ACTIVITY_THREAD,
	FRAME_ACTIVITY_OWN_QUEUE,
	FRAME_ACTIVITY_COUNT,
};

const char *frame_activity_name(enum frame_activity frame_activity);
/* Completes "the thread is …". */
const char *frame_activity_phrase(enum frame_activity frame_activity);

static inline bool is_remote_call(enum frame_activity frame_activity)
{
	return frame_activity == FRAME_ACTIVITY_HTTP || frame_activity == FRAME_ACTIVITY_QUERY;
}

/* Two sweeps agree only if a busy lock would have changed hands between them. */
#define MIN_AGREEMENT_NS 200000000

enum holder_status {
	HOLDER_UNKNOWN,
	HOLDER_ALIVE,
	HOLDER_EXITED,
	HOLDER_ELSEWHERE, /* in another process that shares the lock */
};

/* Where a holder stands, relative to the code that took the lock. */
enum holder_place {
	PLACE_UNKNOWN,
	PLACE_NO_BLOCK, /* it took the lock by hand, and may or may not release it */
	PLACE_GUARDED,	/* the same, but an ensure clause is waiting to run */
	PLACE_INSIDE,
	PLACE_LEFT,
};

#define MAX_NAMED_SUSPECTS 4

struct holder {
	enum holder_status status;
	enum holder_place place;
	thread_id thread;	/* if alive */
	pid_t recorded_tid;	/* if not: as the lock has it, in the target's namespace; or 0 */
	enum activity activity; /* if elsewhere */
	bool needs_carrier;	/* if unknown: the lock moves on only once a task gets one */
	const char *unknown_reason; /* a static sentence fragment */
	char name[64]; /* if it has exited, and the lock has its name; may be cut mid-character */
	thread_id joined; /* if alive: the thread whose end it waits for, with no timeout; or 0 */

	/* If unknown. */
	unsigned int readers; /* that have it */
	bool cannot_release;  /* every thread waits for a lock or for another, with no timeout */
	bool is_abandoned;    /* every thread was looked at, and none is going to release it */
	/* Those that its runtime thinks may have it, likeliest first, and then zeros. */
	thread_id suspects[MAX_NAMED_SUSPECTS];
	const char *suspect_reason; /* static: "it …" */

	/* It was held at the fork that made this process. That is certain only with the two ids. */
	bool is_inherited;
	pid_t parent_pid; /* in waitwho's namespace, like the next */
	pid_t parent_tid; /* of the holder, which has `name` */
};

struct lock_identity {
	remote_addr address;
	enum wait_kind kind;  /* WAIT_LOCK, WAIT_GVL or WAIT_POOL */
	const char *type;     /* static: "mutex", "rwlock", "monitor", "gvl" */
	char *name;	      /* NULL if only its call site can name it */
	bool is_only_offered; /* a waiter that is woken may lose it, and block again in one wait */
	bool has_common_name; /* a class such as Object, which unrelated locks share */
	/* Changes if another lock may have come to have this address; 0 if that is not known. */
	unsigned int generation;
	remote_addr owner_word; /* written as it is taken, and zeroed as it is released; or 0 */
};

/* True for one that is held once, while something is set up: a class, a variable or a file. */
bool lock_is_initialiser(const struct lock_identity *lock);

/* Per process. Past this, each table forgets the locks that matter least. */
#define MAX_LOCKS 4096

/* A table of struct lock_identity by address. */
GHashTable *lock_table_new(void);

/* Finds or adds a lock. */
struct lock_identity *lock_table_get(GHashTable *table, remote_addr address, enum wait_kind kind,
				     const char *type);

/* Takes over what `from` knows: a lock may get its name after its first wait. */
void lock_identity_update(struct lock_identity *lock, const struct lock_identity *from);
