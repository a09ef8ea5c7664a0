/* A wait, followed from process to process, as of one sweep. Immutable once shared. */
#pragma once

#include "model/container.h"
#include "model/servers.h"

#define MAX_CHAIN_STEPS 14
/* The name of one that cannot be seen. */
#define ANOTHER_PROCESS "another process"
#define SHARED_MUTEX "shared mutex"
/* A step's state. */
#define STOPPED "stopped by a signal, a debugger or a freezer"

/* What leads from one step to the next. */
enum link_kind {
	LINK_NONE,
	LINK_FILE_LOCK,
	LINK_DATABASE_LOCK,
	LINK_SHARED_MUTEX,
	LINK_LOCK, /* inside one process */
	LINK_SEMAPHORE,
	LINK_PIPE,
	LINK_SOCKET,
	LINK_SESSION, /* from a database's backend to its client */
	LINK_CHILD,
	LINK_THREAD, /* whose end is awaited */
	LINK_KIND_COUNT,
};

/* As a subject's kind. */
const char *link_kind_name(enum link_kind link);

/* A thread, or a process where its thread is not known. */
struct chain_step {
	pid_t pid;	 /* 0 for someone that cannot be seen; then `process` says who */
	pid_t inner_pid; /* in its own namespace */
	pid_t tid;	 /* 0 if only the process is known */
	char *process;	 /* may be NULL in the first step, like the next two */
	char *name;
	struct container *container;
	struct thread_activity activity;
	const char
		*state; /* static: completes "it is …", where `activity` does not tell; or NULL */
	bool is_session; /* a database's backend */
	bool is_suspect;
	GArray *others; /* pid_t: the further processes that could stand in its place */

	enum link_kind link;
	char *link_name;
	bool is_retried; /* it keeps trying for that lock, and sleeps in between */
};

struct chain {
	GArray *steps;	     /* struct chain_step; the first is the waiter */
	unsigned int cycle;  /* one more than the index of the step to which the last leads; or 0 */
	bool is_deadlock;    /* nothing is going to break that cycle */
	bool is_presumed;    /* though a thread in it was picked by a rule of thumb */
	bool may_be_drained; /* and another thread is about that could do its work */
	bool is_orphaned;    /* the last lock's holder has exited */
	/* The same for as long as a deadlock stands, or else the last lock's holder does; or 0. */
	uint64_t hold;
	double hold_seconds;   /* for which that holder is known not to have let go; or 0 */
	const char *cut_short; /* a static sentence on why it ends early; or NULL */
};

struct chain *chain_new(void);
/* These two accept NULL. */
struct chain *chain_ref(const struct chain *chain);
void chain_unref(void *chain);

/* The result moves when another is added. */
struct chain_step *chain_add_step(struct chain *chain);

static inline struct chain_step *chain_step(const struct chain *chain, guint index)
{
	return &g_array_index(chain->steps, struct chain_step, index);
}

static inline struct chain_step *chain_last_step(const struct chain *chain)
{
	return chain_step(chain, chain->steps->len - 1);
}

/* True for the locks of which the waiter's own process keeps no account. */
static inline bool is_outside_lock(enum link_kind link)
{
	return link == LINK_FILE_LOCK || link == LINK_DATABASE_LOCK;
}

/* The first and the last step that wait for such a lock; NULL if none does. */
const struct chain_step *chain_first_lock(const struct chain *chain);
const struct chain_step *chain_last_lock(const struct chain *chain);

/* True if the stack has the program's own method, with its source file. It accepts NULL. */
bool has_source(const struct stack *stack);

/*
 * The step to blame. Behind a lock, that is the first from its last holder on that has source, or
 * failing that the holder. Otherwise it is the last step.
 */
const struct chain_step *chain_culprit(const struct chain *chain);

/* It ends at a thread that only seems to have a database's lock. */
static inline bool has_database_suspect(const struct chain *chain)
{
	return chain_last_step(chain)->is_suspect && chain->steps->len == 2 &&
	       chain_step(chain, 0)->link == LINK_SOCKET;
}

/* A thread's wait, with where it leads. */
struct chained_wait {
	struct thread_activity wait;
	uint64_t wait_start;
	struct chain *chain;
};

/* A query to a database whose locks were not read. */
bool is_unread_query(const struct chained_wait *wait);

/* A GArray of struct chained_wait. */
GArray *chained_waits_new(void);
void chained_wait_copy(struct chained_wait *to, const struct chained_wait *from);
void chained_wait_clear(void *wait);
/* Or NULL. It accepts NULL. */
const struct chained_wait *find_chained_wait(const GArray *waits, thread_id thread);

/* A connection to a database that a blocked thread has, and is not waiting for. */
struct database_session {
	thread_id thread;
	char *database; /* "10.0.0.7:5432"; NULL over a Unix socket */
	unsigned int local_port;
	unsigned int backend;	/* PostgreSQL's pid, on its own machine; or 0 */
	bool is_in_transaction; /* false where the thread's frames tell instead */
};

/* A GArray of them. */
GArray *database_sessions_new(void);
