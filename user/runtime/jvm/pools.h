/* Reads the pools of pool_kinds.c, and gives each an identity, though the collector moves it. */
#pragma once

#include "runtime/jvm/objects.h"
#include "runtime/jvm/threads.h"

struct jvm_pools {
	struct jvm_objects *objects;
	GPtrArray *known;     /* the one last seen is last */
	GHashTable *by_stack; /* the pool that a waiter at this stack was last seen to use */
};

void jvm_pools_init(struct jvm_pools *pools, struct jvm_objects *objects);
void jvm_pools_clear(struct jvm_pools *pools);

/*
 * What identifies the pool of `library` that `waiter` asks, or 0. A pool whose objects are not as
 * expected gets an identity all the same, and cannot be read.
 */
remote_addr jvm_pool_of(struct jvm_pools *pools, const char *library,
			const struct stack_copy *waiter, const struct stack *stack);
/* NULL for an unknown one. */
const char *jvm_pool_name(const struct jvm_pools *pools, remote_addr id);

/* `raw_states` are those of a runtime_context. */
bool jvm_read_pool(struct jvm_pools *pools, const struct jvm_threads *threads,
		   GHashTable *raw_states, remote_addr id, struct pool_state *out);
