/* Joins the holders that chains lead to with each process's own locks, pools and workers. */
#pragma once

#include "analyze/graph.h"

/* Call before add_edges for VIEW_NOW. It fills `blocked_threads`. */
void add_blocker_edges(struct graph *graph);

/* The blocker that the thread waits behind or, being its holder, is part of; or NULL. */
struct resource *blocker_of(const struct graph *graph, const struct process_snapshot *process,
			    thread_id thread);

static inline bool is_hung_blocker(const struct resource *resource)
{
	return resource && resource->blocker && resource->blocker->trouble <= FINDING_ORPHANED_LOCK;
}

/* The watched thread at that step. Its `thread` is NULL if there is none, and so may `process` be.
 */
struct actor watched_actor(const struct graph *graph, const struct chain_step *step);
