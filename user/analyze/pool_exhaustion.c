/* Threads lose a real share of their time to a connection pool. */
#include "analyze/detector.h"

/* As for a lock: below this, the pool costs less than the noise in a request's latency. */
static const double MIN_POOL_SHARE = 0.10;
/* Of the waiting. A way of holding a connection that causes less is not worth a sentence. */
static const double MIN_HABIT_SHARE = 0.15;

/* What holders do that needs no connection, the plainest mistakes first. */
static const struct {
	enum frame_activity frame_activity;
	const char *kept;
	const char *advice;
} HABITS[] = {
	{FRAME_ACTIVITY_IDLE, "by a thread that is idle",
	 "A thread went back to waiting for work with its connection: take connections in a block "
	 "or a try-with-resources, so that every path returns them."},
	{FRAME_ACTIVITY_POOL, "by a thread that waits for another one",
	 "Threads ask for a second connection while they have one, so they can block each other "
	 "for good: pass the first one on, or return it before asking."},
	{FRAME_ACTIVITY_HTTP, "across an HTTP call",
	 "Make the call before taking the connection or after returning it, and outside any "
	 "transaction."},
	{FRAME_ACTIVITY_SLEEP, "across a sleep",
	 "Return the connection before the sleep or the retry delay."},
	{FRAME_ACTIVITY_FUTURE, "across a wait for a future",
	 "Return the connection before waiting, and check that the future does not need one."},
	{FRAME_ACTIVITY_LATCH, "across a wait for a latch",
	 "Return the connection before waiting, and check that the other threads do not need one."},
	{FRAME_ACTIVITY_LOCK, "across a wait for a lock",
	 "Take the lock first, and the connection after it."},
};

static bool is_semaphore(struct subject subject)
{
	return g_str_equal(subject.kind, "semaphore");
}

static const char *noun_for(const struct finding *finding)
{
	return is_semaphore(finding->subject) ? "permit" : "connection";
}

static const struct thread_activity *use_at(const struct pool_facts *pool,
					    const struct stack *stack)
{
	for_each_element(const struct thread_activity, use, pool->uses)
		if (stack_equal(use->stack, stack))
			return use;
	return NULL;
}

/* Returns the costliest holder that does this, if they cause enough of the waiting together. */
static const struct participant *find_habit(const struct finding *finding,
					    enum frame_activity frame_activity)
{
	const struct participant *worst = NULL;
	double seconds = 0;

	for_each_element(const struct participant, holder, finding->holders) {
		if (holder->frame_activity == frame_activity) {
			worst = worst ?: holder;
			seconds += holder->seconds;
		}
	}
	return seconds >= MIN_HABIT_SHARE * finding->lost_seconds ? worst : NULL;
}

static void describe_habits(const struct finding *finding, const struct pool_facts *pool,
			    GString *summary, GString *advice)
{
	for (size_t i = 0; i < G_N_ELEMENTS(HABITS); i++) {
		const struct participant *holder = find_habit(finding, HABITS[i].frame_activity);

		if (!holder)
			continue;

		const struct thread_activity *use = use_at(pool, holder->stack);
		g_autofree char *where = holder->frame_activity == FRAME_ACTIVITY_IDLE
						 ? thread_label(holder->actor.thread)
						 : frame_describe(stack_culprit(holder->stack));

		g_string_append_printf(summary, " A %s is kept %s%s%s%s%s.", noun_for(finding),
				       HABITS[i].kept, use->peer ? " to " : "", use->peer ?: "",
				       !where					       ? ""
				       : holder->frame_activity == FRAME_ACTIVITY_IDLE ? ", "
										       : ", in ",
				       where ?: "");
		if (!advice->len)
			g_string_append(advice, HABITS[i].advice);
	}
}

static void describe_losses(struct finding *finding, const struct pool_facts *pool,
			    GString *summary, GString *advice)
{
	if (pool->dead_holders) {
		g_string_append_printf(summary, " Threads that have ended still have %u.",
				       pool->dead_holders);
		g_string_append(advice, "A thread ended without returning its connection: wrap its "
					"work in with_connection.");
	}
	if (!pool->unaccounted)
		return;
	g_string_append_printf(summary, " No holder was found for %u, which may have leaked.",
			       pool->unaccounted);
	finding->holder_unknown = pool->why_unaccounted;
	for_each_element(const struct thread_activity, other, pool->others)
		participants_add(finding->others, finding->process, other->thread, other->stack, 0)
			->frame_activity = other->frame_activity;
}

static const char *general_advice(const struct finding *finding, const struct pool_facts *pool)
{
	if (!pool->is_counted)
		return "Find what keeps the connections for so long, or make the pool larger.";
	if (pool->size && 2 * pool->in_use <= pool->size && !finding->holders->len &&
	    !is_semaphore(finding->subject))
		return "The pool is not full, so it is slow to open connections: check that the "
		       "other end is reachable and accepts more.";
	if (2 * pool->unaccounted > pool->in_use || (!pool->in_use && !finding->holders->len))
		return "Look for a path that takes a connection and never returns it. If some have "
		       "leaked, only a restart brings them back.";
	if (find_habit(finding, FRAME_ACTIVITY_QUERY) || find_habit(finding, FRAME_ACTIVITY_SOCKET))
		return "The holders wait for the other end: speed up their queries or shorten "
		       "their "
		       "transactions. If those are normal, give the pool a connection for each "
		       "thread that uses it.";
	return "Keep each connection for a shorter time, or give the pool one for each thread that "
	       "uses it.";
}

static void describe_herd(const struct finding *finding, GString *summary)
{
	double seconds = json_real_value(json_object_get(finding->evidence, "woken_seconds"));
	g_autofree char *lost = words_duration(seconds);

	if (seconds > 0)
		g_string_append_printf(
			summary, " Once woken, they queue inside the pool for %s more.", lost);
}

static const char *why_no_holder(const struct finding *finding, const struct pool_facts *pool)
{
	if (is_semaphore(finding->subject))
		return "no thread was seen with a permit";
	if (!pool->size && !pool->is_counted)
		return "the pool's objects could not be read";
	if (pool->is_counted && !pool->in_use)
		return "no connection was in use";
	return pool->dead_holders ? "it has ended" : "no thread was seen with a connection";
}

static void describe(struct finding *finding, const struct pool_facts *pool)
{
	g_autofree char *loss = describe_loss(finding);
	/* An idle holder's method is only where it waits for work. */
	g_autofree char *blame =
		find_habit(finding, FRAME_ACTIVITY_IDLE) ? g_strdup("") : describe_blame(finding);
	GString *summary = g_string_new(NULL), *advice = g_string_new(NULL);

	g_string_printf(summary, "%s waiting for a %s from %s", loss, noun_for(finding),
			finding->subject.name);
	if (pool->size) {
		g_string_append_printf(summary, ", a pool of %u", pool->size);
		json_object_set_new(finding->evidence, "size", json_integer(pool->size));
	}
	if (pool->is_counted && (pool->size || pool->in_use)) {
		g_string_append_printf(summary, " with %u in use", pool->in_use);
		json_object_update_new(finding->evidence,
				       json_pack("{si si si}", "in_use", pool->in_use,
						 "dead_holders", pool->dead_holders, "unaccounted",
						 pool->unaccounted));
	}
	g_string_append_printf(summary, "%s.", blame);
	if (finding->holder_unknown)
		finding->holder_unknown = why_no_holder(finding, pool);
	describe_herd(finding, summary);
	describe_losses(finding, pool, summary, advice);
	describe_habits(finding, pool, summary, advice);
	if (!advice->len)
		g_string_append(advice, general_advice(finding, pool));
	g_string_replace(advice, "connection", noun_for(finding), 0);
	finding->summary = g_string_free(summary, false);
	finding->advice = g_string_free(advice, false);
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct pool_facts *pool = find_pool(root->process->facts.servers, root->id.key);
	struct finding *finding = finding_of_lock(root);

	(void)graph;
	add_lock_history(finding, root->lock);
	/* No wait is followed across its timeouts, and most are only summed. */
	json_object_del(finding->evidence, "waits");
	for_each_element(struct participant, holder, finding->holders) {
		const struct thread_activity *use = use_at(pool, holder->stack);

		holder->frame_activity = use ? use->frame_activity : FRAME_ACTIVITY_UNKNOWN;
	}
	sum_up(finding, root);
	if (root->passed_on_seconds >= MIN_HABIT_SHARE * finding->lost_seconds)
		json_object_set_new(finding->evidence, "woken_seconds",
				    json_real(root->passed_on_seconds));
	describe(finding, pool);
	return finding;
}

/* Workers may take turns at a semaphore to wait for work, as others do at a lock. */
static bool is_held_for_work(const struct pool_facts *pool)
{
	bool is_idle = false;

	for_each_element(const struct thread_activity, use, pool->uses) {
		if (use->frame_activity != FRAME_ACTIVITY_RUNNING &&
		    use->frame_activity != FRAME_ACTIVITY_IDLE)
			return false;
		is_idle |= use->frame_activity == FRAME_ACTIVITY_IDLE;
	}
	return is_idle;
}

/* Its waiters time out and ask again, so even a pool that is stuck may show only in its totals. */
static bool is_exhausted(const struct graph *graph, const struct resource *resource)
{
	const struct process_snapshot *process = resource->process;
	const struct open_wait *oldest = resource->lock->oldest_wait;
	const struct pool_facts *pool = find_pool(process->facts.servers, resource->id.key);
	double stuck_seconds = STUCK_LONG_WAITS * graph->options->long_wait_seconds +
			       process->longest_pause_seconds;

	if (!pool || (is_semaphore(lock_subject(resource->lock)) && is_held_for_work(pool)))
		return false;
	return (oldest && oldest->confirmed && oldest->stack &&
		oldest->age_seconds >= stuck_seconds) ||
	       is_real_share(process, own_seconds(process, resource->lock), MIN_POOL_SHARE);
}

const struct detector pool_exhaustion_detector = {FINDING_POOL_EXHAUSTION,
						  KIND_BIT(RESOURCE_CONNECTION_POOL),
						  {[VIEW_NOW] = is_exhausted},
						  report};
