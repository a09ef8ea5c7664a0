/* Threads lose a real share of their time to one lock, which keeps changing hands. */
#include "analyze/detector.h"

/* A lock that changes hands this often is taken too often, not held too long. */
static const double BUSY_HAND_OVERS_PER_SECOND = 2000;

/* Of many locks, each has few samples, and the costliest may have none. */
static enum activity main_activity(const GPtrArray *peers)
{
	double seconds[ACTIVITY_COUNT] = {0};
	enum activity most = ACTIVITY_UNKNOWN;

	for_each_pointer(const struct resource, peer, peers) {
		const struct lock_snapshot *lock = peer->lock;

		if (lock->hold_activity != ACTIVITY_UNKNOWN)
			seconds[lock->hold_activity] += lock->wait_seconds;
		if (seconds[lock->hold_activity] > seconds[most])
			most = lock->hold_activity;
	}
	return most;
}

static char *advise(const struct finding *finding, const struct resource *root)
{
	const struct lock_snapshot *lock = root->lock;
	const char *culprit =
		finding->blame->len ? g_array_index(finding->blame, struct blame, 0).frame->function
				    : "the code that holds it";

	if ((double)lock->hand_overs >
	    BUSY_HAND_OVERS_PER_SECOND * finding->process->watched_seconds)
		return g_strdup_printf("Each hold is short, but there are very many. Take the lock "
				       "less often in %s: batch the work, keep it per thread, or "
				       "split the lock by key. More threads will not help.",
				       culprit);
	return g_strdup_printf(
		"Shorten the time for which %s holds the lock. %s More threads will not help.",
		culprit, advise_on_hold(main_activity(root->peers)));
}

/* A lock whose holders mostly wait for this one is its symptom, not a second cause. */
static char *describe_outer_locks(struct finding *finding, const struct resource *root)
{
	const struct lock_snapshot *costliest = NULL;
	double seconds = 0;

	for_each_pointer(const struct resource, peer, root->peers)
		seconds += peer->passed_on_seconds;
	for_each_pointer(const struct resource, member, root->members)
		if (member != root && member->lock &&
		    member->edges[VIEW_WINDOW].kind == EDGE_HOLDER)
			costliest = costliest ?: member->lock;
	if (!costliest)
		return g_strdup("");

	g_autofree char *what = describe_lock(costliest);
	g_autofree char *lost = words_duration(seconds);

	json_object_set_new(finding->evidence, "behind_holder_seconds", json_real(seconds));
	return g_strdup_printf(" Its waiters hold %s meanwhile, which costs others %s more.", what,
			       lost);
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const GPtrArray *peers = root->peers;
	struct finding *finding = finding_of_lock(root);

	(void)graph;
	add_lock_history(finding, root->lock);
	for_each_pointer(const struct resource, peer, peers) {
		if (peer == root)
			continue;
		add_lock_counts(finding, peer->lock);
		participants_add_costs(finding->waiters, peer->process, peer->lock->waiters, 1);
		participants_add_costs(finding->holders, peer->process, peer->lock->holders, 1);
	}
	sum_up(finding, root);
	json_object_set_new(finding->evidence, "locks", json_integer(peers->len));

	g_autofree char *loss = describe_loss(finding);
	g_autofree char *what = describe_lock(root->lock);
	g_autofree char *others = peers->len > 1
					  ? g_strdup_printf(" and %u more like it", peers->len - 1)
					  : g_strdup("");
	g_autofree char *blame = describe_blame(finding);
	g_autofree char *outer = describe_outer_locks(finding, root);

	finding->summary =
		g_strdup_printf("%s waiting for %s%s%s.%s", loss, what, others, blame, outer);
	finding->advice = advise(finding, root);
	return finding;
}

static bool keeps_threads_waiting(const struct graph *graph, const struct resource *resource)
{
	uint64_t waits = 0;

	(void)graph;
	/* Threads that start together wait for the same things to be set up, and only once. */
	if (!resource->peers || lock_is_initialiser(&resource->lock->identity))
		return false;
	for_each_pointer(const struct resource, peer, resource->peers)
		waits += peer->lock->waits;
	return waits >= MIN_CONTENDED_WAITS && is_contended(resource);
}

const struct detector lock_contention_detector = {FINDING_LOCK_CONTENTION,
						  KIND_BIT(RESOURCE_LOCK),
						  {[VIEW_WINDOW] = keeps_threads_waiting},
						  report};
