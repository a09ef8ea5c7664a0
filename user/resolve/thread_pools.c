#include "resolve/thread_pools.h"

#include <math.h>

#include "resolve/wait_objects.h"

/* A pool's objects are read only for a worker that has waited this long. */
static const double LASTING_SECONDS = 0.4;
/* Of the longest wait that a worker has come out of. */
static const double ENDED_WAIT_HALF_LIFE_SECONDS = 360;

/* A thread that has been seen in a pool's loop. */
struct pool_worker {
	const struct frame_rule *rule;
	remote_addr thread_pool; /* its id; 0 until it has been stuck */
	uint64_t wait_start;	 /* of its latest lasting wait in a job, like the next four */
	uint64_t first_seen_at;
	double age_seconds;
	struct thread_activity *stuck; /* what it waits for, once the whole thread pool does */
	bool awaits_own_queue;
	double longest_ended_seconds;
	uint64_t followed_at;
	unsigned int thread_pool_size; /* when last read */
};

struct thread_pools {
	struct request_states *requests;
	GHashTable *workers; /* struct pool_worker, by thread */
};

/* The workers of one pool that are not free. */
struct worker_group {
	struct thread_pool_state thread_pool;
	const struct frame_rule *rule;
	GPtrArray *stuck; /* struct swept_thread */
	unsigned int services;
};

static void group_free(void *group)
{
	g_ptr_array_unref(((struct worker_group *)group)->stuck);
	g_free(group);
}

static void forget_wait(struct pool_worker *pool_worker)
{
	if (pool_worker->stuck)
		g_free(pool_worker->stuck->peer);
	g_clear_pointer(&pool_worker->stuck, g_free);
	pool_worker->wait_start = 0;
	pool_worker->age_seconds = 0;
}

static void pool_worker_free(void *pool_worker)
{
	forget_wait(pool_worker);
	g_free(pool_worker);
}

struct thread_pools *thread_pools_new(struct request_states *requests)
{
	struct thread_pools *pools = g_new(struct thread_pools, 1);

	*pools = (struct thread_pools){
		.requests = requests,
		.workers = g_hash_table_new_full(NULL, NULL, NULL, pool_worker_free),
	};
	return pools;
}

void thread_pools_free(struct thread_pools *pools)
{
	g_hash_table_unref(pools->workers);
	g_free(pools);
}

/* NULL if the thread is none. */
static struct pool_worker *pool_worker_of(struct thread_pools *pools,
					  const struct swept_thread *thread)
{
	void *id = NUMBER_KEY(thread->state->of.thread);
	const struct frame_rule *rule = worker_rule(pools->requests, thread->state->of.thread);

	if (rule && !g_hash_table_contains(pools->workers, id))
		g_hash_table_insert(
			pools->workers, id,
			g_memdup2(&(struct pool_worker){.rule = rule}, sizeof(struct pool_worker)));
	return g_hash_table_lookup(pools->workers, id);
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
	g_hash_table_iter_init(&tasks, survey->image->context.tasks);
	while (g_hash_table_iter_next(&tasks, &handle, &id))
		if (GPOINTER_TO_UINT(id) == thread->state->of.thread)
			return (struct user_regs){.thread_pointer = GPOINTER_TO_SIZE(handle)};
	return (struct user_regs){0};
}

/* Adds a stuck worker, or a thread that takes a worker's place, to those of its pool. */
static void add_to_group(struct thread_pools *pools, const struct survey *survey,
			 GHashTable *groups, struct swept_thread *thread)
{
	const struct runtime *managed = &survey->image->managed;
	const struct request_state request = stack_request_state(thread->state->of.stack);
	const struct user_regs regs = regs_of(survey, thread);
	const struct frame_rule *rule = pool_worker_of(pools, thread)->rule;
	struct thread_pool_state thread_pool = {.address = GPOINTER_TO_SIZE(rule)};

	if (rule->fields.size &&
	    (!request.worker || !managed->ops->servers->read_thread_pool(managed->state, &regs,
									 &request, &thread_pool)))
		return;
	pool_worker_of(pools, thread)->thread_pool_size = thread_pool.size;
	if (thread_pool.replaces_awaiting && thread->state->kind != WAIT_IO &&
	    request.call != FRAME_ACTIVITY_LATCH)
		return;

	struct worker_group *group = g_hash_table_lookup(groups, NUMBER_KEY(thread_pool.address));

	if (!group) {
		group = g_new(struct worker_group, 1);
		*group = (struct worker_group){thread_pool, rule, .stuck = g_ptr_array_new()};
		g_hash_table_insert(groups, NUMBER_KEY(thread_pool.address), group);
	}
	if (request.state == WORK_SERVICE)
		group->services++;
	else
		g_ptr_array_add(group->stuck, thread);
	pool_worker_of(pools, thread)->awaits_own_queue = thread_pool.awaits_own_queue;
}

/* Finding a peer is dear, so it is done once for each wait. */
static struct thread_activity describe_worker(struct thread_pools *pools,
					      const struct survey *survey,
					      const struct swept_thread *thread)
{
	struct pool_worker *pool_worker = pool_worker_of(pools, thread);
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
	worker.object = wait_object_of(survey->image, thread->state, thread->raw_state);
	return worker;
}

static void report_thread_pool(struct thread_pools *pools, const struct survey *survey,
			       const struct worker_group *group, GArray *facts)
{
	unsigned int size = group->thread_pool.size ?: count_workers(pools->requests, group->rule);

	if (!group->stuck->len || group->stuck->len + group->services < size)
		return;

	struct thread_pool_facts *thread_pool = array_add(facts);

	*thread_pool = (struct thread_pool_facts){.server = group->rule->name,
						  .serves_clients = group->rule->serves_clients,
						  .queued = group->thread_pool.queued,
						  .workers = activities_new()};
	for_each_pointer(const struct swept_thread, thread, group->stuck) {
		const struct pool_worker *pool_worker = pool_worker_of(pools, thread);
		const struct thread_activity worker = describe_worker(pools, survey, thread);

		activities_add(thread_pool->workers, &worker);
		thread_pool->id = MAX(thread_pool->id, pool_worker->thread_pool);
		thread_pool->longest_ended_seconds =
			MAX(thread_pool->longest_ended_seconds, pool_worker->longest_ended_seconds);
	}
	/* A pool's object may move, and its id must not. */
	if (!thread_pool->id)
		thread_pool->id = group->thread_pool.size
					  ? group->thread_pool.address
					  : regs_of(survey, group->stuck->pdata[0]).thread_pointer;
	for_each_pointer(const struct swept_thread, thread, group->stuck)
		pool_worker_of(pools, thread)->thread_pool = thread_pool->id;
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

void survey_thread_pools(struct thread_pools *pools, const struct survey *survey,
			 struct server_facts *facts)
{
	g_autoptr(GHashTable) groups = g_hash_table_new_full(NULL, NULL, NULL, group_free);
	g_autoptr(GHashTable) stuck = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) services = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) taken = g_ptr_array_new();

	keep_workers(pools->requests, survey->by_id);
	g_hash_table_foreach_remove(pools->workers, has_ended, survey->by_id);
	for_each_value(struct swept_thread, thread, survey->by_id) {
		struct pool_worker *pool_worker = pool_worker_of(pools, thread);
		bool is_stuck = pool_worker &&
				follow_wait(pool_worker, thread->state, survey->raw->sweep_time);

		facts->has_new_waits |= pool_worker && pool_worker->wait_start && !is_stuck;
		if (is_stuck || (pool_worker && is_service(thread))) {
			count_up(is_stuck ? stuck : services, server_key(pool_worker->rule), 1);
			g_ptr_array_add(taken, thread);
		}
	}
	for_each_pointer(struct swept_thread, thread, taken) {
		const struct pool_worker *pool_worker = pool_worker_of(pools, thread);
		unsigned int count = count_up(stuck, server_key(pool_worker->rule), 0);

		/* A few slow requests in a large pool cost no reading. */
		if (count && count + count_up(services, server_key(pool_worker->rule), 0) >=
				     pool_worker->thread_pool_size)
			add_to_group(pools, survey, groups, thread);
	}
	for_each_value(const struct worker_group, group, groups)
		report_thread_pool(pools, survey, group, facts->thread_pools);
}
