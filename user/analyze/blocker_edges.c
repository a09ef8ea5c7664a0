#include "analyze/blocker_edges.h"

struct actor watched_actor(const struct graph *graph, const struct chain_step *step)
{
	for_each_pointer(const struct process_snapshot, process, graph->processes) {
		if (process->pid != step->pid || process->exited)
			continue;
		for_each_element(const struct thread_snapshot, thread, process->threads)
			if (step->tid && thread->tid == step->tid && !thread->exited)
				return (struct actor){process, thread};
		return (struct actor){.process = process};
	}
	return (struct actor){0};
}

struct resource *blocker_of(const struct graph *graph, const struct process_snapshot *process,
			    thread_id thread)
{
	return g_hash_table_size(graph->blocked_threads)
		       ? g_hash_table_lookup(graph->blocked_threads, find_thread(process, thread))
		       : NULL;
}

/* Blockers come worst first. */
static void add_thread(const struct graph *graph, const struct thread_snapshot *thread,
		       struct resource *resource)
{
	if (thread && !g_hash_table_contains(graph->blocked_threads, thread))
		g_hash_table_insert(graph->blocked_threads, (void *)thread, resource);
}

/* The last lock inside a watched process that the chain passes; or NULL. */
static struct resource *inner_lock(const struct graph *graph, const struct chain *chain)
{
	struct resource *lock = NULL;

	for (guint i = 1; i < chain->steps->len; i++) {
		const struct actor actor = watched_actor(graph, chain_step(chain, i));
		const struct open_wait *wait =
			actor.thread ? find_open_wait(actor.process, actor.thread->id) : NULL;

		if (wait && wait->confirmed)
			lock = graph_lock(graph, actor.process, wait->lock);
	}
	return lock && lock->id.kind == RESOURCE_LOCK ? lock : NULL;
}

/* A server with no worker left pages, whatever holds them up, and its finding tells the chain. */
static struct resource *stalled_server(const struct graph *graph, const struct resource *resource)
{
	for_each_pointer(const struct process_snapshot, process, resource->blocker->processes) {
		if (!process->facts.servers)
			continue;
		for_each_element(const struct thread_pool_facts, pool,
				 process->facts.servers->thread_pools)
			for_each_element(const struct thread_activity, worker, pool->workers)
				if (pool->serves_clients &&
				    blocker_of(graph, process, worker->thread) == resource)
					return graph_find(
						graph, (struct resource_id){RESOURCE_THREAD_POOL,
									    process->id, pool->id});
	}
	return NULL;
}

void add_blocker_edges(struct graph *graph)
{
	for_each_pointer(struct resource, resource, graph->resources) {
		const struct blocker *blocker = resource->blocker;

		if (!blocker || !blocker->is_open)
			continue;
		for_each_element(const struct blocked, blocked, blocker->waits)
			if (is_ongoing(blocked) || !is_hung_blocker(resource))
				add_thread(graph,
					   find_thread(blocked->process,
						       blocked->time->wait.wait.thread),
					   resource);
		if (blocker->trouble != FINDING_LOCK_CONTENTION)
			add_thread(graph,
				   watched_actor(graph, chain_culprit(blocker->chain)).thread,
				   resource);
		if (is_hung_blocker(resource))
			continue;

		struct resource *lock = inner_lock(graph, blocker->chain);

		resource->edges[VIEW_NOW] =
			lock ? (struct edge){lock, .kind = EDGE_HOLDER}
			     : (struct edge){stalled_server(graph, resource), .kind = EDGE_EFFECT};
	}
}
