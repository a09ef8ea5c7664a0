#include "analyze/edges.h"

#include "analyze/blocker_edges.h"
#include "analyze/thresholds.h"
#include "lines.h"
#include "model/frame_rules.h"

/* A lock's words lie within this of the address by which it is known. */
#define LOCK_REACH 192ULL

struct passed_waiting {
	const struct resource *from;
	struct resource *to;
	double seconds;
};

/* What the edges of one process have in common. */
struct linker {
	struct graph *graph;
	const struct process_snapshot *process;
	struct resource *global_lock; /* each of the three is the costliest, or NULL */
	struct resource *exhausted_pool;
	struct resource *ownerless_lock;
	GHashTable *groups;  /* the first of each set of peers, by what they have in common */
	GArray *passed;	     /* struct passed_waiting */
	GHashTable *awaited; /* by thread: what it is stuck on or, failing that, holds up */
};

static struct resource *lock_at(const struct linker *linker, remote_addr address)
{
	return graph_lock(linker->graph, linker->process, address);
}

static void link_wait(const struct linker *linker, const struct open_wait *wait)
{
	const struct open_wait *next = holders_wait(linker->process, wait);

	if (next)
		lock_at(linker, wait->lock)->edges[VIEW_NOW] =
			(struct edge){lock_at(linker, next->lock), EDGE_HOLDER, next};
}

static void link_blocker(const struct linker *linker, const struct open_wait *wait)
{
	struct resource *lock = lock_at(linker, wait->lock);
	bool is_shared = wait->holder.status == HOLDER_ELSEWHERE;
	struct resource *blocker = blocker_of(linker->graph, linker->process,
					      is_shared ? wait->thread : wait->holder.thread);

	if (blocker && wait->confirmed && lock->id.kind == RESOURCE_LOCK &&
	    (!lock->edges[VIEW_NOW].to || is_hung_blocker(blocker)))
		lock->edges[VIEW_NOW] = (struct edge){blocker, .kind = EDGE_HOLDER};
}

static bool has_free_suspect(const struct process_snapshot *process, const struct open_wait *wait)
{
	thread_id named = wait->holder.suspects[0];

	return wait->suspect || (named && !find_open_wait(process, named));
}

/* Stuck locks that record no owner, and have no suspect, may well hold each other's waiters. */
static void link_ownerless(struct linker *linker, struct resource *resource)
{
	const struct open_wait *oldest = resource->lock->oldest_wait;

	if (resource->id.kind != RESOURCE_LOCK || oldest->holder.status != HOLDER_UNKNOWN)
		return;
	if (!oldest->holder.cannot_release &&
	    (has_free_suspect(linker->process, oldest) || is_held_by_readers(resource->lock) ||
	     !is_stuck(linker->graph, resource)))
		return;
	if (linker->ownerless_lock)
		resource->edges[VIEW_NOW] =
			(struct edge){linker->ownerless_lock, .kind = EDGE_PEER};
	else
		linker->ownerless_lock = resource;
}

/* A wait with a timeout will break the cycle by itself. */
static const struct open_wait *next_for_good(const struct process_snapshot *process,
					     const struct open_wait *wait)
{
	const struct open_wait *next = holders_wait(process, wait);

	return next && !next->timed ? next : NULL;
}

static void link_cycle(const struct linker *linker, const struct open_wait *start)
{
	const struct open_wait *wait = start, *first = start;

	do {
		link_wait(linker, wait);
		wait = next_for_good(linker->process, wait);
		first = wait->thread < first->thread ? wait : first;
	} while (wait != start);
	lock_at(linker, first->lock)->cycle = first;
}

/* A wait leads to one other at most, so a walk that meets its own steps has found a cycle. */
static void link_cycles(const struct linker *linker)
{
	g_autoptr(GHashTable) walks = g_hash_table_new(NULL, NULL);

	for_each_element(struct open_wait, start, linker->process->open_waits) {
		const struct open_wait *wait = start;

		for (; wait && !g_hash_table_contains(walks, wait);
		     wait = next_for_good(linker->process, wait))
			g_hash_table_insert(walks, (void *)wait, start);
		if (wait && g_hash_table_lookup(walks, wait) == start)
			link_cycle(linker, wait);
	}
}

/* A pool has many holders. If most are stuck, its edge leads where most of those are. */
static void link_pool(const struct linker *linker, struct resource *pool, const GArray *holders,
		      unsigned int count)
{
	g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
	struct edge edge = {0};
	unsigned int stuck = 0, most = 0;

	for_each_element(const struct thread_activity, holder, holders) {
		struct resource *to =
			g_hash_table_lookup(linker->awaited, NUMBER_KEY(holder->thread));
		struct resource *blocker =
			blocker_of(linker->graph, linker->process, holder->thread);

		/* A server with no worker left is worse than any blocker that may yet let go. */
		if (blocker && (pool->lock || is_hung_blocker(blocker)))
			to = blocker;
		if (!to || to == pool)
			continue;
		stuck++;
		if (count_up(counts, GPOINTER_TO_SIZE(to), 1) <= most)
			continue;
		most++;
		edge = (struct edge){to, EDGE_HOLDER,
				     find_open_wait(linker->process, holder->thread)};
	}
	if (2 * stuck > count)
		pool->edges[VIEW_NOW] = edge;
}

static void note_awaited(const struct linker *linker, thread_id thread, struct resource *resource)
{
	/* Every thread passes through the global lock, whatever it is stuck on. */
	if (resource->id.kind != RESOURCE_GLOBAL_LOCK &&
	    !g_hash_table_contains(linker->awaited, NUMBER_KEY(thread)))
		g_hash_table_insert(linker->awaited, NUMBER_KEY(thread), resource);
}

static void link_connection_pools(const struct linker *linker, const struct server_facts *servers)
{
	for_each_element(const struct open_wait, wait, linker->process->open_waits)
		if (wait->confirmed)
			note_awaited(linker, wait->thread, lock_at(linker, wait->lock));
	for_each_element(const struct pool_facts, pool, servers->pools)
		if (lock_at(linker, pool->address))
			link_pool(linker, lock_at(linker, pool->address), pool->holders,
				  pool->in_use);
}

/* A worker that others wait behind is part of their trouble, like one that waits. */
static void link_thread_pools(const struct linker *linker, const struct server_facts *servers)
{
	for_each_element(const struct open_wait, wait, linker->process->open_waits) {
		note_awaited(linker, wait->thread, lock_at(linker, wait->lock));
		if (wait->confirmed)
			note_awaited(linker, wait->holder.thread, lock_at(linker, wait->lock));
	}
	for_each_element(const struct pool_facts, pool, servers->pools) {
		struct resource *resource = lock_at(linker, pool->address);

		for_each_element(const struct thread_activity, holder, pool->holders)
			if (resource && resource->lock->first_wait)
				note_awaited(linker, holder->thread, resource);
	}
	for_each_element(const struct thread_pool_facts, pool, servers->thread_pools)
		link_pool(linker,
			  graph_find(linker->graph,
				     (struct resource_id){RESOURCE_THREAD_POOL, linker->process->id,
							  pool->id}),
			  pool->workers, pool->workers->len);
}

static void link_now(struct linker *linker)
{
	const struct process_snapshot *process = linker->process;

	if (!process->open_waits->len && !process->blocked_times)
		return;
	for_each_element(const struct lock_snapshot, lock, process->locks) {
		const struct open_wait *oldest = lock->oldest_wait;

		/* What a holder waits for does not matter once it has forgotten the lock. */
		if (!oldest || oldest->holder.place == PLACE_LEFT || oldest->holder_went_idle)
			continue;
		link_wait(linker, oldest);
		link_blocker(linker, oldest);
		link_ownerless(linker, lock_at(linker, lock->identity.address));
	}
	link_cycles(linker);
	if (process->facts.servers) {
		link_connection_pools(linker, process->facts.servers);
		link_thread_pools(linker, process->facts.servers);
	}
}

static double seconds_inside_pool(const struct lock_snapshot *lock)
{
	double seconds = 0;

	for_each_element(const struct cost, waiter, lock->waiters)
		seconds += stack_request_state(waiter->stack).connection ? waiter->seconds : 0;
	return seconds;
}

static struct edge pass_on(const struct linker *linker, const struct resource *from,
			   struct resource *to, enum edge_kind kind, double seconds)
{
	*(struct passed_waiting *)array_add(linker->passed) =
		(struct passed_waiting){from, to, seconds};
	return (struct edge){to, .kind = kind};
}

/* What is passed on to a lock goes on with that lock's own waiting, and in the same part. */
static void add_up_passed(const GArray *all)
{
	g_autoptr(GHashTable) by_source = g_hash_table_new(NULL, NULL);

	for_each_element(struct passed_waiting, passed, all)
		g_hash_table_insert(by_source, (void *)passed->from, passed);
	for_each_element(const struct passed_waiting, first, all) {
		const struct passed_waiting *step = first;
		double seconds = first->seconds;

		for (int hops = 0; step && step->to != first->from && hops < MAX_HOPS; hops++) {
			step->to->passed_on_seconds += seconds;
			step = g_hash_table_lookup(by_source, step->to);
			if (step && step->seconds < step->from->lock->wait_seconds)
				seconds *= step->seconds / step->from->lock->wait_seconds;
		}
	}
}

/* Where most of the lock's waiting goes, if not to its own holders' work. */
static struct edge main_edge(const struct linker *linker, const struct resource *resource)
{
	const struct lock_snapshot *lock = resource->lock;
	struct resource *inner = lock_at(linker, lock->inner_lock);
	double in_pool = linker->exhausted_pool ? seconds_inside_pool(lock) : 0;

	/* A pool that wakes all its waiters at each return makes them queue for its own lock. */
	if (linker->exhausted_pool && 2 * in_pool > lock->wait_seconds)
		return pass_on(linker, resource, linker->exhausted_pool, EDGE_EFFECT, in_pool);
	if (resource->id.kind != RESOURCE_LOCK)
		return (struct edge){0};
	if (linker->global_lock && is_behind_gvl(lock))
		return pass_on(linker, resource, linker->global_lock, EDGE_HOLDER,
			       lock->behind_gvl_seconds);
	if (inner && inner != resource && lock->hold_activity == ACTIVITY_LOCKING)
		return pass_on(linker, resource, inner, EDGE_HOLDER,
			       own_seconds(linker->process, lock));
	return (struct edge){0};
}

/* The locks of one name, such as one in each object of a class, are one trouble. */
static void link_peers(const struct linker *linker, struct resource *resource)
{
	const struct resource *to = resource->edges[VIEW_WINDOW].to;
	const struct frame *site = common_lock_site(resource->lock);
	g_autofree char *common =
		g_strjoin("\n", resource->lock->identity.name, site ? site->function : "",
			  to ? to->lock->identity.name : "", NULL);
	struct resource *first = g_hash_table_lookup(linker->groups, common);

	if (first) {
		resource->edges[VIEW_WINDOW] = (struct edge){first, .kind = EDGE_PEER};
	} else {
		first = resource;
		first->peers = g_ptr_array_new();
		g_hash_table_insert(linker->groups, g_steal_pointer(&common), first);
	}
	g_ptr_array_add(first->peers, resource);
}

/* A collector may have moved the lock, so the method that takes it counts too. */
static bool is_the_locks(const struct line_snapshot *line, const struct lock_snapshot *lock)
{
	const struct frame *user = line_main_user(line);

	if (line->facts.address + LINE_BYTES + LOCK_REACH - lock->identity.address <
	    LINE_BYTES + 2 * LOCK_REACH)
		return true;
	for_each_element(const struct cost, waiter, lock->waiters)
		if (user && user->is_managed && stack_culprit(waiter->stack) &&
		    frame_method(stack_culprit(waiter->stack)) == frame_method(user))
			return true;
	return false;
}

/* A contended lock's own line changes hands with it. */
static void link_line(const struct linker *linker, const struct line_snapshot *line)
{
	struct resource *resource = graph_find(
		linker->graph,
		(struct resource_id){RESOURCE_CACHE_LINE, linker->process->id, line->facts.key});

	if (line->facts.is_type_cache || line_main_sharing(line) != SHARING_TRUE)
		return;
	for_each_element(const struct lock_snapshot, lock, linker->process->locks) {
		if (is_the_locks(line, lock)) {
			resource->edges[VIEW_WINDOW] = (struct edge){
				lock_at(linker, lock->identity.address), .kind = EDGE_EFFECT};
			return;
		}
	}
}

static void link_window(struct linker *linker)
{
	const GArray *locks = linker->process->locks;

	for_each_element(const struct lock_snapshot, lock, locks) {
		struct resource *resource = lock_at(linker, lock->identity.address);

		if (resource->id.kind == RESOURCE_GLOBAL_LOCK)
			linker->global_lock = linker->global_lock ?: resource;
		if (resource->id.kind == RESOURCE_CONNECTION_POOL && resource->root)
			linker->exhausted_pool = linker->exhausted_pool ?: resource;
	}
	for_each_element(const struct lock_snapshot, lock, locks) {
		struct resource *resource = lock_at(linker, lock->identity.address);

		if (resource->root || resource->id.kind == RESOURCE_CONNECTION_POOL)
			continue;
		resource->edges[VIEW_WINDOW] = main_edge(linker, resource);
		if (resource->id.kind == RESOURCE_LOCK && !has_long_wait(linker->graph, resource))
			link_peers(linker, resource);
	}
	add_up_passed(linker->passed);
	for_each_element(const struct line_snapshot, line, linker->process->lines)
		link_line(linker, line);
}

void add_edges(struct graph *graph, enum graph_view view)
{
	g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) awaited = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) passed = array_new(sizeof(struct passed_waiting), NULL);
	struct linker linker = {0};

	for_each_pointer(const struct resource, resource, graph->resources) {
		if (!resource->process || resource->process == linker.process)
			continue;
		g_hash_table_remove_all(groups);
		g_hash_table_remove_all(awaited);
		g_array_set_size(passed, 0);
		linker = (struct linker){graph, resource->process, .groups = groups,
					 .passed = passed, .awaited = awaited};
		(view == VIEW_NOW ? link_now : link_window)(&linker);
	}
}
