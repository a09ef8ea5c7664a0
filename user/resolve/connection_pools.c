#include "resolve/connection_pools.h"

#include "resolve/pool_holders.h"

#define MAX_OTHERS 16
/* For each pool and sweep. A wait that has been looked at once costs nothing more. */
#define MAX_NEW_LOOKS 64

/* A thread of no known pool that sleeps may be in the middle of its work. */
static bool may_be_working(const struct thread_state *state)
{
	return state->kind != WAIT_POOL &&
	       (state->kind != WAIT_IDLE || state->activity == ACTIVITY_SLEEPING ||
		state->activity == ACTIVITY_IO);
}

static void list_others(const struct survey *survey, struct pool_facts *pool)
{
	unsigned int looks = 0;

	for_each_value(const struct swept_thread, thread, survey->by_id) {
		if (!may_be_working(thread->state) || looks++ >= 4 * MAX_OTHERS)
			continue;
		if (thread->raw_state)
			look_closer(survey->inspector, thread->raw_state, thread->state);

		const struct thread_activity other = thread_activity_of(thread->state);

		if (pool->others->len < MAX_OTHERS && may_be_working(thread->state) &&
		    is_at_work(other.stack) && has_own_frame(other.stack))
			activities_add(pool->others, &other);
	}
}

/* A thread that runs, or has moved on since the sweep, may have one that its stack does not show.
 */
static void find_holders_by_frames(const struct survey *survey, remote_addr pool,
				   struct pool_state *found)
{
	const struct runtime *managed = &survey->image->managed;
	unsigned int looks = 0, in_motion = 0;

	for_each_value(const struct swept_thread, thread, survey->by_id) {
		struct thread_state *state = thread->state;

		if (found->size && found->holders->len == found->size)
			break;
		if (state->of.lock == pool ||
		    (state->kind == WAIT_IDLE && state->activity == ACTIVITY_UNKNOWN))
			continue;
		if (!state->of.stack && thread->raw_state && found->waiters->len &&
		    looks++ < MAX_NEW_LOOKS)
			look_closer(survey->inspector, thread->raw_state, state);
		if (state->of.stack &&
		    managed->ops->servers->is_holders_stack(managed->state, pool, state->of.stack))
			g_array_append_val(found->holders, state->of.thread);
		else
			in_motion += !state->of.stack || state->activity == ACTIVITY_RUNNING;
	}
	found->passing = MIN(in_motion, found->in_use - MIN(found->holders->len, found->in_use));
}

static void count_connections(struct known_pool *known, const struct pool_state *found,
			      bool has_lasting_waiter)
{
	struct pool_facts *pool = &known->facts;
	unsigned int explained = found->holders->len + found->dead_holders + found->passing;
	unsigned int in_use = MAX(found->in_use, explained);

	pool->size = found->size;
	if ((in_use < found->size || !found->size) && !has_lasting_waiter && !found->is_cut_short)
		return;
	pool->is_counted = !found->is_cut_short;
	pool->in_use = MIN(in_use, found->size ?: in_use);
	pool->dead_holders = found->dead_holders;

	/* While a waiter stays, a thread that happens to run has not brought a lost one back. */
	unsigned int still_lost =
		has_lasting_waiter && found->has_holders_by_frames
			? MIN(pool->unaccounted, in_use - explained + found->passing)
			: 0;

	/* One look may catch a connection between two hands. */
	pool->unaccounted = MAX(still_lost, MIN(in_use - explained, known->unaccounted_before));
	pool->why_unaccounted = found->why_unaccounted;
	known->unaccounted_before = in_use - explained;
}

static void read_pool(const struct survey *survey, struct known_pool *known)
{
	const struct runtime *managed = &survey->image->managed;
	struct pool_facts *pool = &known->facts;
	g_autoptr(GArray) waiters = array_new(sizeof(thread_id), NULL);
	g_autoptr(GArray) holders = array_new(sizeof(thread_id), NULL);
	struct pool_state found = {.waiters = waiters, .holders = holders};
	bool has_lasting_waiter = false;

	for_each_value(const struct swept_thread, thread, survey->by_id) {
		if (thread->state->of.lock != pool->address)
			continue;
		g_array_append_val(waiters, thread->state->of.thread);
		has_lasting_waiter |= thread->state->of.stack &&
				      thread->state->age_seconds >= LASTING_POOL_WAIT_SECONDS;
	}
	if (!managed->ops->servers->read_pool(managed->state, pool->address, &found))
		return;
	if (found.has_holders_by_frames)
		find_holders_by_frames(survey, pool->address, &found);
	if (found.is_cut_short)
		process_facts_limit(&survey->image->facts,
				    "It has a pool of over %d connections. The holders of the "
				    "others are not looked for.",
				    MAX_CONNECTIONS);
	count_connections(known, &found, has_lasting_waiter);
	blame_pool_holders(survey, known, &found);
	g_array_set_size(pool->others, 0);
	if (pool->unaccounted)
		list_others(survey, pool);
}

void survey_pools(const struct survey *survey, struct known_pools *pools, GArray *facts)
{
	/* A copy, since a look at a holder may find another pool. */
	g_autoptr(GPtrArray) list = known_pools_list(pools);

	for_each_pointer(struct known_pool, pool, list) {
		uint64_t waited_ns = 0;

		for_each_element(const struct timed_wait, wait, survey->image->resolved->waits)
			waited_ns += wait->of.lock == pool->identity.address ? wait->time.ns : 0;
		/* What one look found nobody to blame for goes to the holders at the next. */
		pool->unblamed_ns =
			waited_ns ? waited_ns + MIN(pool->unblamed_ns, 4 * waited_ns) : 0;
		if (waited_ns)
			read_pool(survey, pool);
		pool_facts_copy(array_add(facts), &pool->facts);
	}
	known_pools_expire(pools);
}
