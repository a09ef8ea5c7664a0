/*
 * Follows waits into other processes, on a thread of its own: a read of one of those may block for
 * ever, and must not take the waiter's own worker with it. docs/internals/chains.md explains it.
 */
#pragma once

#include "capture/inspection.h"
#include "model/resolved_events.h"
#include "process/node.h"
#include "symbols/binary.h"

struct chain_walker;

struct chain_walker *chain_walker_new(struct inspection *inspection, struct binary_cache *binaries,
				      struct node *node);

/* Returns false if it is stuck in a read. Then `binaries` and `node` must be left as they are. */
bool chain_walker_free(struct chain_walker *walker);

/*
 * Sets `chained_waits` from `starts`, a GArray of struct chain_start. It gives up after a second,
 * and adds a limit. Any thread may call it.
 */
void chain_walker_follow(struct chain_walker *walker, GArray *starts, bool is_profiled,
			 struct process_facts *facts);
