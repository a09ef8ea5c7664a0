#include "analyze/graph.h"

static guint hash_id(const void *id)
{
	return (guint)resource_id_hash(*(const struct resource_id *)id);
}

static gboolean equal_ids(const void *left, const void *right)
{
	const struct resource_id *a = left, *b = right;

	return a->kind == b->kind && a->scope == b->scope && a->key == b->key;
}

static void resource_free(void *data)
{
	struct resource *resource = data;

	g_clear_pointer(&resource->waits, g_array_unref);
	g_clear_pointer(&resource->peers, g_ptr_array_unref);
	g_clear_pointer(&resource->members, g_ptr_array_unref);
	g_free(resource);
}

static struct resource *add(struct graph *graph, const struct process_snapshot *process,
			    enum resource_kind kind, uint64_t key)
{
	struct resource *resource = g_new(struct resource, 1);

	*resource = (struct resource){
		{kind, process ? process->id : MACHINE_SCOPE, key}, process, .trouble = NO_TROUBLE};
	g_ptr_array_add(graph->resources, resource);
	g_hash_table_insert(graph->by_id, &resource->id, resource);
	return resource;
}

static enum resource_kind kind_of(const struct lock_snapshot *lock)
{
	if (lock->identity.kind == WAIT_POOL)
		return RESOURCE_CONNECTION_POOL;
	return lock->identity.kind == WAIT_GVL ? RESOURCE_GLOBAL_LOCK : RESOURCE_LOCK;
}

static void add_process(struct graph *graph, const struct process_snapshot *process)
{
	const struct process_facts *facts = &process->facts;

	for_each_element(const struct lock_snapshot, lock, process->locks)
		add(graph, process, kind_of(lock), lock->identity.address)->lock = lock;
	if (facts->servers) {
		for_each_element(const struct thread_pool_facts, pool, facts->servers->thread_pools)
			add(graph, process, RESOURCE_THREAD_POOL, pool->id)->thread_pool = pool;
	}
	if (process->wait_seconds[WAIT_GC] > 0 || facts->heap.sums.seconds > 0)
		add(graph, process, RESOURCE_COLLECTOR, 0);
	if (facts->heap.history)
		add(graph, process, RESOURCE_MEMORY, 0);
	for_each_element(const struct line_snapshot, line, process->lines)
		add(graph, process, RESOURCE_CACHE_LINE, line->facts.key)->line = line;
}

struct graph *graph_new(const GPtrArray *processes, const struct detect_options *options)
{
	struct graph *graph = g_new(struct graph, 1);

	*graph = (struct graph){options,
				processes,
				g_ptr_array_new_with_free_func(resource_free),
				g_hash_table_new(hash_id, equal_ids),
				find_cpu_shortages(processes),
				g_hash_table_new(NULL, NULL),
				find_troubled_servers(processes, options),
				find_blockers(processes, options),
				g_hash_table_new(NULL, NULL)};
	for_each_pointer(const struct process_snapshot, process, processes)
		add_process(graph, process);
	for_each_element(struct cpu_shortage, shortage, graph->shortages) {
		if (shortage->cause != SHORTAGE_OWN_WORK)
			add(graph, NULL,
			    shortage->cause == SHORTAGE_LIMIT ? RESOURCE_CPU_LIMIT
							      : RESOURCE_RUN_QUEUE,
			    shortage->key)
				->shortage = shortage;
		for_each_pointer(struct process_snapshot, process, shortage->processes)
			g_hash_table_insert(graph->lacking, process, shortage);
	}
	for_each_element(const struct server, server, graph->servers)
		add(graph, NULL, RESOURCE_SERVER, server->key)->server = server;
	for_each_element(const struct blocker, blocker, graph->blockers)
		add(graph, NULL, RESOURCE_BLOCKER, blocker->key)->blocker = blocker;
	return graph;
}

void graph_free(struct graph *graph)
{
	g_hash_table_unref(graph->lacking);
	g_hash_table_unref(graph->blocked_threads);
	g_array_unref(graph->blockers);
	g_array_unref(graph->servers);
	g_array_unref(graph->shortages);
	g_hash_table_unref(graph->by_id);
	g_ptr_array_unref(graph->resources);
	g_free(graph);
}

struct resource *graph_find(const struct graph *graph, struct resource_id id)
{
	return g_hash_table_lookup(graph->by_id, &id);
}

struct resource *graph_lock(const struct graph *graph, const struct process_snapshot *process,
			    remote_addr address)
{
	const struct lock_snapshot *lock = find_lock(process, address);

	return lock ? graph_find(graph, (struct resource_id){kind_of(lock), process->id, address})
		    : NULL;
}

const struct cpu_shortage *graph_shortage(const struct graph *graph,
					  const struct process_snapshot *process)
{
	return g_hash_table_lookup(graph->lacking, process);
}

static void join(struct resource *resource, struct resource *root, enum graph_view view,
		 unsigned int depth)
{
	resource->root = root;
	resource->view = view;
	resource->depth = depth;
	root->members = root->members ?: g_ptr_array_new();
	g_ptr_array_add(root->members, resource);
}

struct resource *graph_add_root(struct graph *graph, const struct process_snapshot *process,
				struct resource_id id, const struct detector *detector)
{
	struct resource *root = add(graph, process, id.kind, id.key);

	root->detector = detector;
	join(root, root, VIEW_NOW, 0);
	return root;
}

struct resource *graph_add_peer(struct graph *graph, const struct process_snapshot *process,
				struct resource *root)
{
	struct resource *peer = add(graph, process, root->id.kind, root->id.key);

	join(peer, root, VIEW_NOW, 0);
	return peer;
}

/* A cycle has no last resource, so its worst trouble stands for it. */
static void follow_cycle(struct resource *start, enum graph_view view)
{
	struct resource *worst = start, *resource;

	for (resource = start->edges[view].to; resource != start;
	     resource = resource->edges[view].to)
		worst = resource->trouble < worst->trouble ? resource : worst;
	if (worst->trouble == NO_TROUBLE)
		return;
	for (resource = worst; !resource->root; resource = resource->edges[view].to)
		join(resource, worst, view, 0);
}

static int nearest_first(const void *a, const void *b)
{
	return descending((*(struct resource *const *)b)->depth,
			  (*(struct resource *const *)a)->depth);
}

void graph_follow(struct graph *graph, enum graph_view view)
{
	g_autoptr(GHashTable) walks = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) path = g_ptr_array_new();

	for_each_pointer(struct resource, start, graph->resources) {
		struct resource *end = start;

		for (; end && !end->root && !g_hash_table_contains(walks, end);
		     end = end->edges[view].to) {
			g_hash_table_insert(walks, end, start);
			g_ptr_array_add(path, end);
		}
		if (end && g_hash_table_lookup(walks, end) == start)
			follow_cycle(end, view);
		while (path->len) {
			struct resource *resource = g_ptr_array_steal_index(path, path->len - 1);
			const struct resource *next = resource->edges[view].to;

			if (resource->root)
				continue;
			if (next && next->root)
				join(resource, next->root, view, next->depth + 1);
			else if (resource->trouble != NO_TROUBLE)
				join(resource, resource, view, 0);
		}
	}
	for_each_pointer(struct resource, resource, graph->resources)
		if (resource->members)
			g_ptr_array_sort(resource->members, nearest_first);
}
