/* What the resolver keeps on servers, for the files that look at them. */
#pragma once

#include "resolve/resolver_private.h"

/* A thread that has been seen in a pool's loop. */
struct pool_worker {
	const struct frame_rule *rule;
	remote_addr thread_pool; /* its id; 0 until it has been stuck */
	uint64_t wait_start;	 /* of its latest lasting wait in a job, like the next four */
	uint64_t first_seen_at;
	double age_seconds;
	struct thread_activity *stuck; /* what it waits for, once the whole thread pool does */
	bool awaits_own_queue;
	double longest_ended_seconds;
	uint64_t followed_at;
	unsigned int thread_pool_size; /* when last read */
};

struct serving {
	GHashTable *pool_workers;   /* struct pool_worker, by thread */
	GHashTable *sampled_splits; /* by thread and cause */
	GHashTable *pools;	    /* struct known_pool, by address */
	bool has_frame_rules;
	GHashTable *peers; /* from peers_read; during one sweep at most */
};

/* In a profile, what goes on for this long may be a hang. */
static const double LASTING_WAIT_SECONDS = 0.8;

/* A briefer wait may be from a burst that has passed by the time that the pool is read. */
static const double LASTING_POOL_WAIT_SECONDS = 0.4;

struct known_pool {
	struct lock_identity identity;
	struct pool_facts facts;
	unsigned int unaccounted_before; /* at the look before the latest */
	uint64_t unblamed_ns;
	struct stack *asked_at;	       /* by its latest waiter */
	struct attribution likely;     /* the latest sample of a thread that was past such a call */
	unsigned int awaited_at_sweep; /* as a stack showed */
};

/* A thread's thread state at this sweep, and its raw thread state unless it is a task. */
struct swept_thread {
	struct thread_state *state;
	const struct raw_thread_state *raw_state;
};

/* The threads of a sweep. */
struct survey {
	struct resolver *resolver;
	const struct raw_events *raw;
	GHashTable *threads; /* struct swept_thread, by id */
};

/* In serving.c. */
struct swept_thread swept_thread_at(const struct resolver *resolver, const struct raw_events *raw,
				    guint index);
struct thread_activity thread_activity_of(const struct thread_state *state);
/* If the thread waits for a socket, says so, and sets a new string as its peer. */
void find_peer(const struct survey *survey, const struct swept_thread *thread,
	       struct thread_activity *thread_activity);

/* In pools.c. The pool that a waiter with this `request` is asking, or 0. */
remote_addr learn_pool(struct resolver *resolver, const struct thread_view *waiter,
		       const struct stack *stack, const struct request_state *request);
const struct lock_identity *pool_identity(const struct resolver *resolver, remote_addr address);
void note_pool_waiter(const struct resolver *resolver, remote_addr address);
unsigned int sweeps_since_pool_waiter(const struct resolver *resolver, remote_addr address);
void known_pool_free(void *pool);
void survey_pools(const struct survey *survey, GArray *facts);

/* In holders.c. */
bool is_at_work(const struct stack *stack);
/* Takes in any thread's stack, in case it is a holder's. */
void note_likely_holder(const struct resolver *resolver, thread_id thread,
			const struct stack *stack);
/* No release is seen, so each sweep's holders take the waiting since the last. */
void blame_holders(const struct survey *survey, struct known_pool *pool,
		   const struct pool_state *found);

/* In thread_pools.c. */
void pool_worker_free(void *pool_worker);
void survey_thread_pools(const struct survey *survey, struct server_facts *facts);

/* In request_states.c. */
bool depends_on_frames(struct wait_meaning meaning);
/* Refines `meaning`, which is the cause's own. */
struct wait_meaning meaning_by_frames(const struct resolver *resolver, thread_id thread,
				      const struct wait_cause *cause, const struct stack *stack,
				      remote_addr pool, struct wait_meaning meaning);

/* In sampled_splits.c. */
void split_free(void *split);
void forget_unused_splits(struct resolver *resolver);
