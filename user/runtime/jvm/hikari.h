/* HikariCP's pools. They store no owner, so a holder is a thread whose frames have a connection. */
#pragma once

#include "runtime/jvm/objects.h"
#include "runtime/jvm/threads.h"

struct hikari {
	struct jvm_objects *objects;
	GPtrArray *pools;     /* the one last seen is last */
	GHashTable *by_stack; /* the pool that a waiter at this stack was last seen to use */
	unsigned int turn;    /* of the threads, where there is no time for them all */
};

void hikari_init(struct hikari *hikari, struct jvm_objects *objects);
void hikari_clear(struct hikari *hikari);

/* Where the pool was when first seen, which identifies it; or 0. */
remote_addr hikari_pool_of(struct hikari *hikari, const struct stack_copy *waiter,
			   const struct stack *stack);
char *hikari_pool_name(const struct hikari *hikari, remote_addr id);

/* `raw_states` are those of a runtime_context. */
bool hikari_read_pool(struct hikari *hikari, const struct jvm_threads *threads,
		      GHashTable *raw_states, remote_addr id, struct pool_state *out);
