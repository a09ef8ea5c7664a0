/* A process's connection pools, and how full each is. */
#include "resolve/serving.h"

#define MAX_POOLS 64
#define MAX_OTHERS 16
/* Only to make room: a long profile still needs the facts of a pool that has recovered. */
#define POOL_EXPIRY_SWEEPS 60

void known_pool_free(void *data)
{
	struct known_pool *pool = data;

	g_free(pool->identity.name);
	pool_facts_clear(&pool->facts);
	stack_unref(pool->asked_at);
	attribution_clear(&pool->likely);
	g_free(pool);
}

static struct known_pool *find_known_pool(const struct resolver *resolver, remote_addr address)
{
	return g_hash_table_lookup(resolver->serving->pools, NUMBER_KEY(address));
}

const struct lock_identity *pool_identity(const struct resolver *resolver, remote_addr address)
{
	const struct known_pool *pool = find_known_pool(resolver, address);

	return pool ? &pool->identity : NULL;
}

void note_pool_waiter(const struct resolver *resolver, remote_addr address)
{
	struct known_pool *pool = find_known_pool(resolver, address);

	if (pool)
		pool->awaited_at_sweep = resolver->sweeps;
}

unsigned int sweeps_since_pool_waiter(const struct resolver *resolver, remote_addr address)
{
	const struct known_pool *pool = find_known_pool(resolver, address);

	return pool ? resolver->sweeps - pool->awaited_at_sweep : G_MAXUINT;
}

remote_addr learn_pool(struct resolver *resolver, const struct thread_view *waiter,
		       const struct stack *stack, const struct request_state *request)
{
	const struct server_ops *ops = resolver->managed.ops->servers;
	void *state = resolver->managed.state;
	remote_addr address = ops->find_pool(state, waiter, stack, request->connection);
	struct known_pool *pool = find_known_pool(resolver, address);

	if (address && !pool && g_hash_table_size(resolver->serving->pools) < MAX_POOLS) {
		pool = g_new0(struct known_pool, 1);
		pool->identity = (struct lock_identity){
			address, WAIT_POOL, "pool",
			.name = ops->name_pool(state, waiter, request->connection, address)};
		pool_facts_init(&pool->facts);
		pool->facts.address = address;
		g_hash_table_insert(resolver->serving->pools, NUMBER_KEY(address), pool);
	}
	if (address && !pool)
		process_facts_blind_spot(
			&resolver->facts, "Look for their threads in the stacks of the waits.",
			"It has over %d connection pools with waiters. The others' "
			"waits do not count as pool waits.",
			MAX_POOLS);
	if (!pool)
		return 0;
	pool->awaited_at_sweep = resolver->sweeps;
	stack_replace(&pool->asked_at, (struct stack *)stack);
	return address;
}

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

	for_each_value(const struct swept_thread, thread, survey->threads) {
		if (!may_be_working(thread->state) || looks++ >= 4 * MAX_OTHERS)
			continue;
		if (thread->raw_state)
			look_closer(survey->resolver, survey->raw, thread->raw_state,
				    thread->state);

		const struct thread_activity other = thread_activity_of(thread->state);

		if (pool->others->len < MAX_OTHERS && may_be_working(thread->state) &&
		    is_at_work(other.stack) && stack_own_frame(other.stack)->role == FRAME_OWN)
			activities_add(pool->others, &other);
	}
}

static void count_connections(struct known_pool *known, const struct pool_state *found,
			      bool has_lasting_waiter)
{
	struct pool_facts *pool = &known->facts;
	unsigned int explained = found->holders->len + found->dead_holders + found->passing;
	unsigned int in_use = MAX(found->in_use, explained);

	pool->size = found->size;
	if (in_use < found->size && !has_lasting_waiter && !found->is_cut_short)
		return;
	pool->is_counted = !found->is_cut_short;
	pool->in_use = MIN(in_use, found->size);
	pool->dead_holders = found->dead_holders;
	/* One look may catch a connection between two hands. */
	pool->unaccounted = MIN(in_use - explained, known->unaccounted_before);
	pool->why_unaccounted = found->why_unaccounted;
	known->unaccounted_before = in_use - explained;
}

static void read_pool(const struct survey *survey, struct known_pool *known)
{
	const struct runtime *managed = &survey->resolver->managed;
	struct pool_facts *pool = &known->facts;
	g_autoptr(GArray) waiters = array_new(sizeof(thread_id), NULL);
	g_autoptr(GArray) holders = array_new(sizeof(thread_id), NULL);
	struct pool_state found = {.waiters = waiters, .holders = holders};
	bool has_lasting_waiter = false;

	for_each_value(const struct swept_thread, thread, survey->threads) {
		if (thread->state->of.lock != pool->address)
			continue;
		g_array_append_val(waiters, thread->state->of.thread);
		has_lasting_waiter |= thread->state->of.stack &&
				      thread->state->age_seconds >= LASTING_POOL_WAIT_SECONDS;
	}
	if (!managed->ops->servers->read_pool(managed->state, pool->address, &found))
		return;
	if (found.is_cut_short)
		process_facts_limit(&survey->resolver->facts,
				    "It has a pool of over %d connections. The holders of the "
				    "others are not looked for.",
				    MAX_CONNECTIONS);
	count_connections(known, &found, has_lasting_waiter);
	blame_holders(survey, known, &found);
	g_array_set_size(pool->others, 0);
	if (pool->unaccounted)
		list_others(survey, pool);
}

static gboolean is_unused(void *address, void *pool, void *resolver)
{
	(void)pool;
	return sweeps_since_pool_waiter(resolver, GPOINTER_TO_SIZE(address)) > POOL_EXPIRY_SWEEPS;
}

void survey_pools(const struct survey *survey, GArray *facts)
{
	struct resolver *resolver = survey->resolver;
	/* A copy, since a look at a holder may find another pool. */
	g_autoptr(GPtrArray) pools = g_ptr_array_new();

	for_each_value(struct known_pool, pool, resolver->serving->pools)
		g_ptr_array_add(pools, pool);
	for_each_pointer(struct known_pool, pool, pools) {
		uint64_t waited_ns = 0;

		for_each_element(const struct timed_wait, wait, resolver->resolved->waits)
			waited_ns += wait->of.lock == pool->identity.address ? wait->time.ns : 0;
		/* What one look found nobody to blame for goes to the holders at the next. */
		pool->unblamed_ns =
			waited_ns ? waited_ns + MIN(pool->unblamed_ns, 4 * waited_ns) : 0;
		if (waited_ns)
			read_pool(survey, pool);
		pool_facts_copy(array_add(facts), &pool->facts);
	}
	if (g_hash_table_size(resolver->serving->pools) >= MAX_POOLS)
		g_hash_table_foreach_remove(resolver->serving->pools, is_unused, resolver);
}
