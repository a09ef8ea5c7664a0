/* The connection pools that a waiter has been seen to ask. */
#pragma once

#include "resolve/process_image.h"

struct known_pool {
	struct lock_identity identity;
	struct pool_facts facts;
	unsigned int unaccounted_before; /* at the look before the latest */
	uint64_t unblamed_ns;
	struct stack *asked_at;	   /* by its latest waiter */
	struct attribution likely; /* the latest sample of a thread that was past such a call */
	enum frame_activity likely_activity;
	unsigned int awaited_at_sweep; /* as a stack showed */
};

struct known_pools;

struct known_pools *known_pools_new(struct process_image *image);
void known_pools_free(struct known_pools *pools);

/* The pool that a waiter in this `request` is asking, or 0. */
remote_addr learn_pool(struct known_pools *pools, const struct thread_view *waiter,
		       const struct stack *stack, const struct request_state *request);
/* NULL for an unknown pool. */
const struct lock_identity *pool_identity(const struct known_pools *pools, remote_addr address);
void note_pool_waiter(struct known_pools *pools, remote_addr address);
unsigned int sweeps_since_pool_waiter(const struct known_pools *pools, remote_addr address);

/* A new array of every struct known_pool. They last until known_pools_expire. */
GPtrArray *known_pools_list(const struct known_pools *pools);
void known_pools_expire(struct known_pools *pools);

/* True if the thread is neither asking for a connection nor waiting for work. */
bool is_at_work(const struct stack *stack);
/* True if it is inside the program's method from which a waiter asked, and is at work. */
bool is_likely_holder(const struct known_pool *pool, const struct stack *stack);
/* Takes in any thread's stack, in case it is a holder's. `waiter` is NULL if it was running. */
void note_likely_holder(struct known_pools *pools, thread_id thread,
			const struct thread_view *waiter, const struct stack *stack);
