/* Finds the pools of threads whose every worker is in a lasting wait inside a request or a job. */
#include "resolve/serving.h"

#include <math.h>

/* A pool's objects are read only for a worker that has waited this long. */
static const double LASTING_SECONDS = 0.4;
/* Of the longest wait that a worker has come out of. */
static const double ENDED_WAIT_HALF_LIFE_SECONDS = 360;

struct muster {
	struct thread_pool_state thread_pool;
	const struct frame_rule *rule;
	GPtrArray *stuck; /* struct swept_thread */
	unsigned int services;
};

static void muster_free(void *muster)
{
	g_ptr_array_unref(((struct muster *)muster)->stuck);
	g_free(muster);
}

static void forget_wait(struct pool_worker *pool_worker)
{
	if (pool_worker->stuck)
		g_free(pool_worker->stuck->peer);
	g_clear_pointer(&pool_worker->stuck, g_free);
	pool_worker->wait_start = 0;
	pool_worker->age_seconds = 0;
}

void pool_worker_free(void *pool_worker)
{
	forget_wait(pool_worker);
	g_free(pool_worker);
}

static struct pool_worker *pool_worker_of(const struct survey *survey,
					  const struct swept_thread *thread)
{
	return g_hash_table_lookup(survey->resolver->serving->pool_workers,
				   NUMBER_KEY(thread->state->of.thread));
}

/* The GVL, a collection and a CPU come in the end, and have findings of their own. */
static bool is_in_lasting_wait(const struct thread_state *state)
{
	return state->is_waiting && state->age_seconds >= LASTING_SECONDS &&
	       state->kind != WAIT_GVL && state->kind != WAIT_GC && state->kind != WAIT_CPU &&
	       state->kind != WAIT_IDLE && state->activity != ACTIVITY_STOPPED &&
	       stack_request_state(state->of.stack).state >= WORK_LOOP;
}

/* True once two sweeps have seen the same wait. */
static bool follow_wait(struct pool_worker *pool_worker, const struct thread_state *state,
			uint64_t now)
{
	bool lasts = is_in_lasting_wait(state);

	pool_worker->longest_ended_seconds *= exp2(
		-seconds_from_ns(now - pool_worker->followed_at) / ENDED_WAIT_HALF_LIFE_SECONDS);
	pool_worker->followed_at = now;
	if (!lasts || pool_worker->wait_start != state->wait_start) {
		pool_worker->longest_ended_seconds =
			MAX(pool_worker->longest_ended_seconds, pool_worker->age_seconds);
		forget_wait(pool_worker);
		pool_worker->first_seen_at = now;
	}
	if (!lasts)
		return false;
	pool_worker->wait_start = state->wait_start;
	pool_worker->age_seconds = state->age_seconds;
	return now - pool_worker->first_seen_at >= MIN_AGREEMENT_NS;
}

static struct user_regs regs_of(const struct survey *survey, const struct swept_thread *thread)
{
	GHashTableIter tasks;
	void *handle, *id;

	if (thread->raw_state)
		return thread->raw_state->regs;
	g_hash_table_iter_init(&tasks, survey->resolver->context.tasks);
	while (g_hash_table_iter_next(&tasks, &handle, &id))
		if (GPOINTER_TO_UINT(id) == thread->state->of.thread)
			return (struct user_regs){.thread_pointer = GPOINTER_TO_SIZE(handle)};
	return (struct user_regs){0};
}

/* Adds a stuck worker, or a thread that takes a worker's place, to the muster of its pool. */
static void enlist(const struct survey *survey, GHashTable *musters, struct swept_thread *thread)
{
	const struct runtime *managed = &survey->resolver->managed;
	const struct request_state request = stack_request_state(thread->state->of.stack);
	const struct user_regs regs = regs_of(survey, thread);
	const struct frame_rule *rule = pool_worker_of(survey, thread)->rule;
	struct thread_pool_state thread_pool = {.address = GPOINTER_TO_SIZE(rule)};

	if (rule->fields.size &&
	    (!request.worker || !managed->ops->servers->read_thread_pool(managed->state, &regs,
									 &request, &thread_pool)))
		return;
	pool_worker_of(survey, thread)->thread_pool_size = thread_pool.size;
	if (thread_pool.replaces_awaiting && thread->state->kind != WAIT_IO &&
	    request.call != FRAME_ACTIVITY_LATCH)
		return;

	struct muster *muster = g_hash_table_lookup(musters, NUMBER_KEY(thread_pool.address));

	if (!muster) {
		muster = g_new(struct muster, 1);
		*muster = (struct muster){thread_pool, rule, .stuck = g_ptr_array_new()};
		g_hash_table_insert(musters, NUMBER_KEY(thread_pool.address), muster);
	}
	if (request.state == WORK_SERVICE)
		muster->services++;
	else
		g_ptr_array_add(muster->stuck, thread);
	pool_worker_of(survey, thread)->awaits_own_queue = thread_pool.awaits_own_queue;
}

/* Finding a peer is dear, so it is done once for each wait. */
static struct thread_activity describe_worker(const struct survey *survey,
					      const struct swept_thread *thread)
{
	struct pool_worker *pool_worker = pool_worker_of(survey, thread);
	struct thread_activity worker = thread_activity_of(thread->state);

	if (!pool_worker->stuck) {
		find_peer(survey, thread, &worker);
		pool_worker->stuck =
			g_memdup2(&(struct thread_activity){.frame_activity = worker.frame_activity,
							    .peer = worker.peer},
				  sizeof(worker));
	}
	worker.frame_activity = pool_worker->awaits_own_queue ? FRAME_ACTIVITY_OWN_QUEUE
							      : pool_worker->stuck->frame_activity;
	worker.peer = pool_worker->stuck->peer;
	return worker;
}

static unsigned int count_members(const struct survey *survey, const struct frame_rule *rule)
{
	unsigned int count = 0;

	for_each_value(const struct pool_worker, pool_worker,
		       survey->resolver->serving->pool_workers)
		count += pool_worker->rule == rule;
	return count;
}

static void report_thread_pool(const struct survey *survey, const struct muster *muster,
			       GArray *facts)
{
	unsigned int size = muster->thread_pool.size ?: count_members(survey, muster->rule);

	if (!muster->stuck->len || muster->stuck->len + muster->services < size)
		return;

	struct thread_pool_facts *thread_pool = array_add(facts);

	*thread_pool = (struct thread_pool_facts){.server = muster->rule->name,
						  .serves_clients = muster->rule->serves_clients,
						  .queued = muster->thread_pool.queued,
						  .workers = activities_new()};
	for_each_pointer(const struct swept_thread, thread, muster->stuck) {
		const struct pool_worker *pool_worker = pool_worker_of(survey, thread);
		const struct thread_activity worker = describe_worker(survey, thread);

		activities_add(thread_pool->workers, &worker);
		thread_pool->id = MAX(thread_pool->id, pool_worker->thread_pool);
		thread_pool->longest_ended_seconds =
			MAX(thread_pool->longest_ended_seconds, pool_worker->longest_ended_seconds);
	}
	/* A pool's object may move, and its id must not. */
	if (!thread_pool->id)
		thread_pool->id = muster->thread_pool.size
					  ? muster->thread_pool.address
					  : regs_of(survey, muster->stuck->pdata[0]).thread_pointer;
	for_each_pointer(const struct swept_thread, thread, muster->stuck)
		pool_worker_of(survey, thread)->thread_pool = thread_pool->id;
}

/* One server's workers may have several outer frames. */
static uint64_t server_key(const struct frame_rule *rule)
{
	return rule->name ? g_str_hash(rule->name) : GPOINTER_TO_SIZE(rule);
}

static gboolean has_ended(void *id, void *pool_worker, void *threads)
{
	(void)pool_worker;
	return !g_hash_table_contains(threads, id);
}

static bool is_service(const struct swept_thread *thread)
{
	return stack_request_state(thread->state->of.stack).state == WORK_SERVICE;
}

void survey_thread_pools(const struct survey *survey, struct server_facts *facts)
{
	g_autoptr(GHashTable) musters = g_hash_table_new_full(NULL, NULL, NULL, muster_free);
	g_autoptr(GHashTable) stuck = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) services = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) taken = g_ptr_array_new();

	g_hash_table_foreach_remove(survey->resolver->serving->pool_workers, has_ended,
				    survey->threads);
	for_each_value(struct swept_thread, thread, survey->threads) {
		struct pool_worker *pool_worker = pool_worker_of(survey, thread);
		bool is_stuck = pool_worker &&
				follow_wait(pool_worker, thread->state, survey->raw->sweep_time);

		facts->has_new_waits |= pool_worker && pool_worker->wait_start && !is_stuck;
		if (is_stuck || (pool_worker && is_service(thread))) {
			count_up(is_stuck ? stuck : services, server_key(pool_worker->rule), 1);
			g_ptr_array_add(taken, thread);
		}
	}
	for_each_pointer(struct swept_thread, thread, taken) {
		const struct pool_worker *pool_worker = pool_worker_of(survey, thread);
		unsigned int count = count_up(stuck, server_key(pool_worker->rule), 0);

		/* A few slow requests in a large pool cost no reading. */
		if (count && count + count_up(services, server_key(pool_worker->rule), 0) >=
				     pool_worker->thread_pool_size)
			enlist(survey, musters, thread);
	}
	for_each_value(const struct muster, muster, musters)
		report_thread_pool(survey, muster, facts->thread_pools);
}
