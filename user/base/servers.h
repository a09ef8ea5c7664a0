/* A process's connection pools and stuck workers, as of one sweep. Immutable once shared. */
#pragma once

#include "base/stack.h"
#include "base/wait.h"

/* A thread, and what it is doing there. */
struct occupation {
	thread_id thread;
	struct stack *stack; /* may be NULL */
	enum doing doing;
	char *peer;	    /* of its socket: "10.0.0.7:5432"; may be NULL */
	double age_seconds; /* of its wait, at least */
};

/* A GArray of struct occupation. */
GArray *occupations_new(void);
void occupations_add(GArray *occupations, const struct occupation *model);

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
	GArray *holders;	     /* struct occupation */
	GArray *uses;		     /* the same, from any sweep, one for each stack */
	GArray *others;		     /* the working threads, if some holders were not found */
};

void pool_facts_init(struct pool_facts *pool);
void pool_facts_copy(struct pool_facts *to, const struct pool_facts *from);
void pool_facts_clear(void *pool);

/* A pool of threads that cannot grow, and whose every worker is in a lasting wait. */
struct crew_facts {
	remote_addr id;
	const char *server; /* static; NULL for a plain executor */
	bool serves_clients;
	unsigned int queued;
	double longest_ended_seconds; /* of the waits that its workers have lately come out of */
	GArray *workers;	      /* struct occupation */
};

struct server_facts {
	GArray *pools;	    /* struct pool_facts */
	GArray *crews;	    /* struct crew_facts */
	bool has_new_waits; /* some workers are in lasting waits that only this sweep has seen */
};

struct server_facts *server_facts_new(void);
/* These three accept NULL. */
struct server_facts *server_facts_ref(struct server_facts *facts);
void server_facts_unref(struct server_facts *facts);
const struct pool_facts *find_pool(const struct server_facts *facts, remote_addr address);
