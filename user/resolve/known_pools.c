#include "resolve/known_pools.h"

#include "model/lock_site.h"

#define MAX_POOLS 64
/* Only to make room: a long profile still needs the facts of a pool that has recovered. */
#define POOL_EXPIRY_SWEEPS 60

struct known_pools {
	struct process_image *image;
	GHashTable *by_address;
};

static void known_pool_free(void *data)
{
	struct known_pool *pool = data;

	g_free(pool->identity.name);
	pool_facts_clear(&pool->facts);
	stack_unref(pool->asked_at);
	attribution_clear(&pool->likely);
	g_free(pool);
}

struct known_pools *known_pools_new(struct process_image *image)
{
	struct known_pools *pools = g_new(struct known_pools, 1);

	*pools = (struct known_pools){
		.image = image,
		.by_address = g_hash_table_new_full(NULL, NULL, NULL, known_pool_free),
	};
	return pools;
}

void known_pools_free(struct known_pools *pools)
{
	g_hash_table_unref(pools->by_address);
	g_free(pools);
}

static struct known_pool *find_known_pool(const struct known_pools *pools, remote_addr address)
{
	return g_hash_table_lookup(pools->by_address, NUMBER_KEY(address));
}

const struct lock_identity *pool_identity(const struct known_pools *pools, remote_addr address)
{
	const struct known_pool *pool = find_known_pool(pools, address);

	return pool ? &pool->identity : NULL;
}

void note_pool_waiter(struct known_pools *pools, remote_addr address)
{
	struct known_pool *pool = find_known_pool(pools, address);

	if (pool)
		pool->awaited_at_sweep = pools->image->sweeps;
}

unsigned int sweeps_since_pool_waiter(const struct known_pools *pools, remote_addr address)
{
	const struct known_pool *pool = find_known_pool(pools, address);

	return pool ? pools->image->sweeps - pool->awaited_at_sweep : G_MAXUINT;
}

remote_addr learn_pool(struct known_pools *pools, const struct thread_view *waiter,
		       const struct stack *stack, const struct request_state *request)
{
	const struct server_ops *ops = pools->image->managed.ops->servers;
	void *state = pools->image->managed.state;
	remote_addr address = ops->awaited_pool(state, waiter, stack, request->connection);
	struct known_pool *pool = find_known_pool(pools, address);

	if (address && !pool && g_hash_table_size(pools->by_address) < MAX_POOLS) {
		pool = g_new0(struct known_pool, 1);
		pool->identity = (struct lock_identity){
			address, WAIT_POOL,
			request->connection->rule->lends_permits ? "semaphore" : "pool",
			.name = ops->name_pool(state, waiter, request->connection, address)};
		pool_facts_init(&pool->facts);
		pool->facts.address = address;
		g_hash_table_insert(pools->by_address, NUMBER_KEY(address), pool);
	}
	if (address && !pool)
		process_facts_blind_spot(
			&pools->image->facts, "Look for their threads in the stacks of the waits.",
			"It has over %d connection pools with waiters. The others' "
			"waits do not count as pool waits.",
			MAX_POOLS);
	if (!pool)
		return 0;
	pool->awaited_at_sweep = pools->image->sweeps;
	stack_replace(&pool->asked_at, (struct stack *)stack);
	return address;
}

GPtrArray *known_pools_list(const struct known_pools *pools)
{
	GPtrArray *list = g_ptr_array_new();

	for_each_value(struct known_pool, pool, pools->by_address)
		g_ptr_array_add(list, pool);
	return list;
}

static gboolean is_unused(void *address, void *pool, void *pools)
{
	(void)pool;
	return sweeps_since_pool_waiter(pools, GPOINTER_TO_SIZE(address)) > POOL_EXPIRY_SWEEPS;
}

void known_pools_expire(struct known_pools *pools)
{
	if (g_hash_table_size(pools->by_address) >= MAX_POOLS)
		g_hash_table_foreach_remove(pools->by_address, is_unused, pools);
}

bool is_at_work(const struct stack *stack)
{
	const struct request_state request = stack_request_state(stack);

	return stack && !request.connection && request.state != WORK_IDLE &&
	       request.state != WORK_SERVICE;
}

bool is_likely_holder(const struct known_pool *pool, const struct stack *stack)
{
	const struct frame *asker = stack_culprit(pool->asked_at);

	for (size_t i = 0; asker && stack && i < stack->depth; i++)
		if (frame_method(stack->frames[i]) == frame_method(asker))
			return is_at_work(stack);
	return false;
}

void note_likely_holder(struct known_pools *pools, thread_id thread,
			const struct thread_view *waiter, const struct stack *stack)
{
	for_each_value(struct known_pool, pool, pools->by_address) {
		if (!is_likely_holder(pool, stack))
			continue;

		struct wait_meaning meaning =
			waiter ? ask_meaning(pools->image, waiter->cause)
			       : (struct wait_meaning){.kind = WAIT_CPU,
						       .activity = ACTIVITY_RUNNING};

		pool->likely.thread = thread;
		pool->likely_activity = frame_activity_of(stack, meaning.kind, meaning.activity);
		stack_replace(&pool->likely.stack, (struct stack *)stack);
	}
}
