/* A process's connection pools and stuck workers, as of one sweep. Immutable once shared. */
#pragma once

#include "model/stack.h"
#include "model/wait.h"
#include "model/wait_object.h"

/* A thread, and what it is doing there. */
struct thread_activity {
	thread_id thread;
	struct stack *stack; /* may be NULL */
	enum frame_activity frame_activity;
	char *peer;		    /* of its socket: "10.0.0.7:5432"; may be NULL */
	double age_seconds;	    /* of its wait, at least */
	struct wait_object *object; /* may be NULL */
	enum wait_kind kind;
	bool has_timeout;
	bool reconnects;	/* after each of its timeouts */
	bool keeps_client;	/* it began just after a request came that has had no answer */
	bool has_busy_consumer; /* of its queue: a thread may have been in a job since it blocked */
	bool may_be_stream;	/* in a request that is not known to lack an answer */
	bool is_piling_up;  /* nothing can time it out, and it is in a request or ever more come */
	unsigned int count; /* of the tasks that it is a sum of; else 0 */
	const char *phrase; /* static: its runtime's words for `frame_activity`; or NULL */
	double usual_seconds;  /* the longest wait that has lately ended at this place */
	unsigned int timeouts; /* in a row at this place; then its age is that of the first */
	thread_id joined;      /* whose end it waits for, if such waits lead back to it; else 0 */
};

void thread_activity_copy(struct thread_activity *to, const struct thread_activity *from);
void thread_activity_clear(void *data);
/* In a queue that is full. */
bool awaits_room(const struct thread_activity *wait);

static inline unsigned int threads_in(const struct thread_activity *activity)
{
	return MAX(activity->count, 1U);
}

/* A GArray of struct thread_activity. */
GArray *activities_new(void);
void activities_add(GArray *activities, const struct thread_activity *model);
/* Or NULL. It accepts NULL. */
const struct thread_activity *find_activity(const GArray *activities, thread_id thread);

/* As of the latest sweep at which the pool had waiters. */
struct pool_facts {
	remote_addr address;
	unsigned int size; /* 0 if it could not be read */
	/* A whole look found it full, or with a lasting waiter. Else the counts are floors. */
	bool is_counted;
	unsigned int in_use;
	unsigned int dead_holders;
	unsigned int unaccounted;
	const char *why_unaccounted; /* a static sentence fragment */
	GArray *holders;	     /* struct thread_activity */
	GArray *uses;		     /* from any sweep, one for each stack; a guess has no thread */
	GArray *others;		     /* the working threads, if some holders were not found */
};

void pool_facts_init(struct pool_facts *pool);
void pool_facts_copy(struct pool_facts *to, const struct pool_facts *from);
void pool_facts_clear(void *pool);

/* A pool of threads that cannot grow, and whose every worker is in a lasting wait. */
struct thread_pool_facts {
	remote_addr id;
	const char *server; /* static; NULL for a plain executor */
	bool serves_clients;
	unsigned int queued;
	double longest_ended_seconds; /* of the waits that its workers have lately come out of */
	GArray *workers;	      /* struct thread_activity */
};

struct server_facts {
	GArray *pools;	      /* struct pool_facts */
	GArray *thread_pools; /* struct thread_pool_facts */
	bool has_new_waits;   /* some workers are in lasting waits that only this sweep has seen */
};

struct server_facts *server_facts_new(void);
/* These three accept NULL. */
struct server_facts *server_facts_ref(struct server_facts *facts);
void server_facts_unref(struct server_facts *facts);
const struct pool_facts *find_pool(const struct server_facts *facts, remote_addr address);
