#include "analyze/chain.h"

/* Waiters whose seconds differ by less have waited throughout, and the longer chain says more. */
static const double SAME_COST = 0.99;

/* NULL at the end of a chain. */
static const struct edge *holders_edge(const struct resource *resource, enum graph_view view)
{
	const struct edge *edge = &resource->edges[view];

	return edge->to && edge->to->lock && edge->kind == EDGE_HOLDER &&
			       (view == VIEW_WINDOW || edge->wait)
		       ? edge
		       : NULL;
}

static const struct open_wait *behind_living_holder(const struct resource *resource)
{
	const struct open_wait *oldest = resource->lock ? resource->lock->oldest_wait : NULL;

	return oldest && oldest->holder.status == HOLDER_ALIVE ? oldest : NULL;
}

static void add_hop(struct finding *finding, struct actor actor, const struct stack *stack,
		    struct subject waits_for)
{
	*(struct hop *)array_add(finding->chain) =
		(struct hop){actor, stack, .waits_for = waits_for};
}

static bool is_in_chain(const struct finding *finding, const struct thread_snapshot *thread)
{
	for_each_element(const struct hop, hop, finding->chain)
		if (hop->actor.thread == thread)
			return true;
	return false;
}

static const struct thread_snapshot *last_thread(const struct finding *finding)
{
	return g_array_index(finding->chain, struct hop, finding->chain->len - 1).actor.thread;
}

/* Over a window, one thread may both wait most and hold most. It never waits behind itself. */
static const struct cost *main_holder(const struct finding *finding,
				      const struct resource *resource)
{
	for_each_element(const struct cost, holder, resource->lock->holders)
		if (holder->thread != last_thread(finding)->id)
			return holder;
	return NULL;
}

static const struct stack *waiting_at(const struct lock_snapshot *lock, const struct cost *holder)
{
	for_each_element(const struct cost, waiter, lock->waiters)
		if (waiter->thread == holder->thread)
			return waiter->stack;
	return holder->stack;
}

/* Adds the holder of `resource`, and returns what that waits for; NULL if the chain ends there. */
static const struct resource *add_holder(struct finding *finding, const struct resource *resource,
					 enum graph_view view)
{
	const struct edge *edge = holders_edge(resource, view);
	const struct open_wait *wait = view == VIEW_NOW ? behind_living_holder(resource) : NULL;
	const struct cost *main = main_holder(finding, resource);
	struct cost holder = {0};

	if (edge && edge->wait && wait && wait->holder.joined == edge->wait->thread &&
	    finding->chain->len < MAX_HOPS - 1)
		add_hop(finding, find_actor(resource->process, wait->holder.thread),
			wait->holder_stack,
			(struct subject){"thread",
					 .name = find_actor(resource->process, wait->holder.joined)
							 .thread->name});
	if (edge && edge->wait)
		holder = (struct cost){edge->wait->stack, .thread = edge->wait->thread};
	else if (wait)
		holder = (struct cost){wait->holder_stack, .thread = wait->holder.thread};
	else if (main && (view == VIEW_WINDOW || resource->id.kind == RESOURCE_CONNECTION_POOL))
		holder = *main;

	struct actor actor = find_actor(resource->process, holder.thread);

	if (!holder.thread || (view == VIEW_NOW && is_in_chain(finding, actor.thread)))
		return NULL;
	add_hop(finding, actor,
		edge && !edge->wait ? waiting_at(edge->to->lock, &holder) : holder.stack,
		edge ? lock_subject(edge->to->lock) : (struct subject){0});
	return edge ? edge->to : NULL;
}

struct start {
	const struct resource *resource;
	struct cost waiter;
};

static void consider(struct start *best, const struct resource *resource, struct cost waiter)
{
	bool is_farther = best->resource && resource->depth > best->resource->depth;

	if (!best->resource || waiter.seconds > (is_farther ? SAME_COST : 1) * best->waiter.seconds)
		*best = (struct start){resource, waiter};
}

static struct start costliest_waiter(const struct resource *root)
{
	struct start best = {0};

	for_each_pointer(const struct resource, member, root->members) {
		const struct lock_snapshot *lock = member->lock;

		if (!lock || member->view != root->view ||
		    (member != root && member->edges[member->view].kind == EDGE_EFFECT))
			continue;
		if (member->view == VIEW_NOW && lock->first_wait) {
			for_each_wait_for(wait, lock)
				consider(&best, member,
					 (struct cost){wait->stack, wait->thread,
						       .seconds = wait->seconds});
		} else if (lock->waiters->len) {
			consider(&best, member, g_array_index(lock->waiters, struct cost, 0));
		}
	}
	return best;
}

/* A chain that is too long keeps its first hops, and goes on at the root. */
static void add_lock_chain(struct finding *finding, const struct resource *root, struct start start)
{
	const struct resource *resource = start.resource;

	add_hop(finding, find_actor(resource->process, start.waiter.thread), start.waiter.stack,
		lock_subject(resource->lock));
	while (resource && finding->chain->len < MAX_HOPS) {
		if (finding->chain->len == MAX_HOPS - 1 && resource->depth)
			resource = root;
		resource = add_holder(finding, resource, root->view);
	}
}

void add_chain(struct finding *finding, const struct resource *root)
{
	struct start start = root->lock ? costliest_waiter(root) : (struct start){0};
	const struct participant *waiter = (struct participant *)(void *)finding->waiters->data;

	if (start.resource)
		add_lock_chain(finding, root, start);
	else if (finding->waiters->len)
		add_hop(finding, waiter->actor, waiter->stack, finding->subject);
	if (!finding->chain->len || root->cycle)
		return;

	/* The root's holder may have no open wait to show it, as when it has exited. */
	const struct hop *last =
		&g_array_index(finding->chain, struct hop, finding->chain->len - 1);
	bool is_at_root =
		last->waits_for.kind && last->waits_for.address == finding->subject.address;

	for_each_element(const struct participant, holder, finding->holders) {
		if (is_at_root && finding->chain->len < MAX_HOPS &&
		    !is_in_chain(finding, holder->actor.thread)) {
			add_hop(finding, holder->actor, holder->stack, (struct subject){0});
			return;
		}
	}
}

/* A root's holder may wait in turn, for a lock that is no trouble in itself. */
static const struct resource *last_lock(const struct resource *root)
{
	const struct resource *last = root;

	for (int hops = 0; hops < MAX_HOPS; hops++) {
		const struct edge *edge = holders_edge(last, root->view);

		if (!edge)
			return last;
		last = edge->to;
	}
	return root;
}

static void blame_stuck(struct finding *finding, const struct resource *root, double behind_seconds)
{
	const struct open_wait *stuck = behind_living_holder(root);
	const struct open_wait *last = behind_living_holder(last_lock(root)) ?: stuck;
	g_autoptr(GArray) culprits = costs_new();

	for_each_element(const struct participant, holder, finding->holders) {
		bool is_stuck = holder->actor.thread->id == stuck->holder.thread &&
				stack_equal(holder->stack, stuck->holder_stack);

		costs_add(culprits, 0,
			  is_stuck ? last->holder_stack : (struct stack *)holder->stack,
			  holder->seconds);
	}
	costs_add(culprits, 0, last->holder_stack, behind_seconds);
	finding_blame(finding, culprits, 1);
}

void add_blame(struct finding *finding, const struct resource *root, double behind_seconds)
{
	if (root->view == VIEW_NOW && !root->cycle && behind_living_holder(root)) {
		blame_stuck(finding, root, behind_seconds);
		return;
	}

	const struct resource *last = root->view == VIEW_WINDOW ? last_lock(root) : root;
	g_autoptr(GArray) holders = costs_new();

	for_each_element(const struct participant, holder, finding->holders)
		costs_add(holders, 0, (struct stack *)holder->stack, holder->seconds);

	const GArray *culprits =
		last != root && last->lock->holders->len ? last->lock->holders : holders;

	if (culprits->len)
		finding_blame(finding, culprits,
			      (costs_total(holders) + behind_seconds) / costs_total(culprits));
}
