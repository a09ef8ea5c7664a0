#include "analyze/client_edges.h"

#include "analyze/blocker_edges.h"

/* Each resource that leads to a root, or is a thread pool, by the threads that it holds up. */
static GHashTable *causes_by_thread(const struct graph *graph,
				    const struct process_snapshot *process)
{
	const struct server_facts *servers = process->facts.servers;
	GHashTable *causes = g_hash_table_new(NULL, NULL);

	for (guint i = 0; servers && i < servers->thread_pools->len; i++) {
		const struct thread_pool_facts *pool =
			&g_array_index(servers->thread_pools, struct thread_pool_facts, i);
		struct resource *resource = graph_find(
			graph, (struct resource_id){RESOURCE_THREAD_POOL, process->id, pool->id});

		for_each_element(const struct thread_activity, worker, pool->workers)
			g_hash_table_insert(causes, NUMBER_KEY(worker->thread),
					    resource->root ?: resource);
	}
	for_each_element(const struct open_wait, wait, process->open_waits) {
		const struct resource *lock = graph_lock(graph, process, wait->lock);

		if (!lock->root || lock->view != VIEW_NOW)
			continue;
		g_hash_table_insert(causes, NUMBER_KEY(wait->thread), lock->root);
		if (wait->holder.thread)
			g_hash_table_insert(causes, NUMBER_KEY(wait->holder.thread), lock->root);
	}
	return causes;
}

/* Some of the threads that pass for workers may be none, so a hang needs only one of them. */
static struct resource *cause_of_stall(const struct graph *graph,
				       const struct process_snapshot *process)
{
	g_autoptr(GHashTable) causes = causes_by_thread(graph, process);
	const GArray *workers = process->facts.clients->workers;
	struct resource *worst = NULL;
	unsigned int held_up = 0;

	for_each_element(const struct thread_activity, worker, workers) {
		struct resource *blocker = blocker_of(graph, process, worker->thread);
		struct resource *cause =
			is_hung_blocker(blocker)
				? blocker->root
				: g_hash_table_lookup(causes, NUMBER_KEY(worker->thread));

		/* Clients that wait unserved are worse than a lock that may yet be let go. */
		if (cause && cause->blocker && !is_hung_blocker(cause))
			cause = NULL;
		held_up += cause != NULL;
		if (cause && (!worst || cause->trouble < worst->trouble))
			worst = cause;
	}
	return worst && (2 * held_up >= workers->len || worst->thread_pool ||
			 worst->trouble < FINDING_STALLED_WORKERS)
		       ? worst
		       : NULL;
}

/* For a root of stuck threads or of blocked event loops. */
static bool has_worker(const struct resource *root)
{
	const struct client_facts *clients = root->process->facts.clients;

	for_each_element(const struct thread_activity, wait, root->waits)
		for_each_element(const struct thread_activity, worker, clients->workers)
			if (wait->thread == worker->thread)
				return true;
	return false;
}

static bool slows_workers(const struct resource *root, const struct process_snapshot *process)
{
	if (root->blocker)
		return g_ptr_array_find(root->blocker->processes, process, NULL);
	if (root->shortage)
		return g_ptr_array_find(root->shortage->processes, process, NULL);
	if (root->id.kind == RESOURCE_WAIT_OBJECT) {
		for_each_pointer(const struct resource, member, root->members)
			if (member->process == process && member->waits && has_worker(member))
				return true;
	}
	return root->process == process &&
	       (root->lock || root->thread_pool || root->id.kind == RESOURCE_COLLECTOR ||
		root->id.kind == RESOURCE_EVENT_LOOP);
}

static struct resource *cause_of_saturation(const GPtrArray *roots,
					    const struct process_snapshot *process)
{
	struct resource *worst = NULL;

	for_each_pointer(struct resource, root, roots)
		if (slows_workers(root, process) && (!worst || root->trouble < worst->trouble))
			worst = root;
	return worst;
}

/* Most of a server's processes must have a cause. The worst of those stands for them. */
static void link_server(const struct graph *graph, const GPtrArray *roots,
			struct resource *resource)
{
	const struct server *server = resource->server;
	bool is_stalled = server->trouble == FINDING_STALLED_WORKERS;
	struct resource *worst = NULL;
	unsigned int explained = 0;

	for_each_pointer(const struct process_snapshot, process, server->processes) {
		struct resource *cause = is_stalled ? cause_of_stall(graph, process)
						    : cause_of_saturation(roots, process);

		explained += cause != NULL;
		if (cause && (!worst || cause->trouble < worst->trouble))
			worst = cause;
	}
	if (!worst || 2 * explained <= server->processes->len)
		return;
	resource->edges[VIEW_CLIENTS] = (struct edge){worst, .kind = EDGE_HOLDER};
	worst->stalls_clients |= is_stalled;
}

void add_client_edges(struct graph *graph)
{
	g_autoptr(GPtrArray) roots = g_ptr_array_new();

	for_each_pointer(struct resource, resource, graph->resources)
		if (resource->root == resource)
			g_ptr_array_add(roots, resource);
	for_each_pointer(struct resource, resource, graph->resources)
		if (resource->server)
			link_server(graph, roots, resource);
}

static bool blocks_worker(const struct graph *graph, const struct resource *root,
			  const struct process_snapshot *process)
{
	for_each_element(const struct thread_activity, worker, process->facts.clients->workers)
		if (blocker_of(graph, process, worker->thread) == root)
			return !is_hung_blocker(root);
	return false;
}

void take_over_symptoms(struct graph *graph)
{
	g_autoptr(GHashTable) stalls = g_hash_table_new(NULL, NULL);

	for_each_pointer(const struct resource, resource, graph->resources) {
		if (!resource->server || resource->server->trouble != FINDING_STALLED_WORKERS)
			continue;
		for_each_pointer(struct process_snapshot, process, resource->server->processes)
			g_hash_table_insert(stalls, process, resource->root);
	}
	for_each_pointer(struct resource, resource, graph->resources) {
		const struct process_snapshot *process =
			resource->blocker ? first_blocked(resource->blocker)->process
					  : resource->process;
		struct resource *stall = g_hash_table_lookup(stalls, process);

		if (!stall || stall == resource || resource->root != resource ||
		    !(resource->blocker ? blocks_worker(graph, resource, process)
					: resource->waits && has_worker(resource)))
			continue;
		for_each_pointer(struct resource, member, resource->members) {
			member->root = stall;
			g_ptr_array_add(stall->members, member);
		}
	}
}
