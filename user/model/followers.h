/* What two stacks say of whether a lock's waiter is a worker that queues behind its leader. */
#pragma once

#include "model/stack.h"

/* False if the waiter cannot be one, although `leader` holds the lock and waits as if for work. */
bool may_follow(const struct stack *waiter, const struct stack *leader);

/*
 * A few bits, for the caller from which `stack` came to the function in which `waiter` asks for its
 * lock. 0 if that says nothing, as when the function is itself the workers' loop.
 */
uint64_t stack_path_bits(const struct stack *waiter, const struct stack *stack);

enum leaders_wait {
	LEADER_TAKES,	 /* from a queue or a condition, or its frames do not say */
	LEADER_POLLS,	 /* for as long as its caller asked */
	LEADER_RECEIVES, /* a client or a message from outside, as anyone there would */
};

enum leaders_wait leaders_wait(const struct stack *leader);
