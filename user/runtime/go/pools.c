#include "runtime/go/pools.h"

#define MAX_POOLS 64
#define FORGOTTEN_NS 10000000000ULL
/* A pool that has served a waiter within this has connections that are between two holders. */
#define MOVING_NS 2000000000ULL

struct go_pool {
	struct sql_pool counts;
	uint64_t awaited_at;
	struct goroutine *first; /* of its waiters */
	uint64_t first_mark;
	uint64_t moved_at;
	bool is_moving;
	/* As of the latest census. */
	GArray *crowds;
	GArray *holders; /* a struct sighting for each connection */
	bool has_all_holders;
	GArray *handles; /* of those, in the latest listing */
};

static void pool_free(void *data)
{
	struct go_pool *pool = data;

	g_array_unref(pool->crowds);
	g_array_unref(pool->holders);
	g_array_unref(pool->handles);
	g_free(pool);
}

GHashTable *go_pools_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, pool_free);
}

static gboolean look_or_forget(void *address, void *data, void *context)
{
	struct go_reader *reader = context;
	struct go_pool *pool = data;
	bool is_there =
		sql_read_pool(&reader->vm, &reader->sql, GPOINTER_TO_SIZE(address), &pool->counts);

	if (go_read_g(&reader->vm, pool->first->address).fingerprint != pool->first_mark)
		pool->moved_at = reader->now;
	pool->is_moving = pool->moved_at && reader->now < pool->moved_at + MOVING_NS;
	if (is_there && reader->now < pool->awaited_at + FORGOTTEN_NS)
		return false;
	g_hash_table_remove(reader->pools, address);
	return true;
}

bool go_pools_look(GHashTable *pools, struct go_reader *reader)
{
	g_hash_table_foreach_remove(pools, look_or_forget, reader);
	for_each_value(const struct go_pool, pool, pools)
		if (pool->counts.waiters)
			return true;
	return false;
}

static struct go_pool *pool_at(GHashTable *pools, struct go_reader *reader, remote_addr address)
{
	struct go_pool *pool = g_hash_table_lookup(pools, NUMBER_KEY(address));
	struct sql_pool counts;

	if (pool || g_hash_table_size(pools) >= MAX_POOLS ||
	    !sql_read_pool(&reader->vm, &reader->sql, address, &counts))
		return pool;
	pool = g_new(struct go_pool, 1);
	*pool = (struct go_pool){counts, .crowds = crowds_new(),
				 .holders = array_new(sizeof(struct sighting), sighting_clear),
				 .handles = array_new(sizeof(remote_addr), NULL)};
	g_hash_table_insert(pools, NUMBER_KEY(address), pool);
	g_hash_table_add(reader->pools, NUMBER_KEY(address));
	return pool;
}

static void note_waiter(GHashTable *pools, struct go_reader *reader, struct goroutine *waiter)
{
	struct go_pool *pool = pool_at(pools, reader, waiter->object);

	if (!pool)
		return;
	if (pool->awaited_at != reader->now)
		g_array_set_size(pool->crowds, 0);
	if (pool->awaited_at != reader->now || waiter->since < pool->first->since) {
		pool->first = waiter;
		pool->first_mark = waiter->fingerprint;
	}
	pool->awaited_at = reader->now;
	crowds_add(pool->crowds, waiter);
}

static void note_loans(GHashTable *pools, const struct goroutine *holder, GHashTable *counted)
{
	for (unsigned int i = 0; i < holder->loans->count; i++) {
		struct go_pool *pool =
			g_hash_table_lookup(pools, NUMBER_KEY(holder->loans->all[i].pool));

		if (pool && pool->holders->len < MAX_CONNECTIONS &&
		    g_hash_table_add(counted, NUMBER_KEY(holder->loans->all[i].connection)))
			sighting_set(array_add(pool->holders), holder, 0);
	}
}

void go_gather_pools(GHashTable *pools, struct go_reader *reader, const struct go_census *census)
{
	g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
	bool has_all = census->is_finished;

	if (!reader->sql.is_known)
		return;
	for_each_value(struct go_pool, pool, pools)
		g_array_set_size(pool->holders, 0);
	for_each_pointer(struct goroutine, goroutine, census->all) {
		if (goroutine_wait(goroutine) == GO_CONNECTION)
			note_waiter(pools, reader, goroutine);
		if (goroutine->loans && (goroutine->readings & READ_LOANS))
			note_loans(pools, goroutine, counted);
		has_all &= goroutine->status != G_WAITING || !goroutine->is_lasting ||
			   (goroutine->readings & READ_LOANS);
	}
	for_each_value(struct go_pool, pool, pools)
		pool->has_all_holders = has_all;
}

void go_list_pools(GHashTable *pools, struct listing *listing)
{
	GHashTableIter entries;
	void *address, *data;

	g_hash_table_iter_init(&entries, pools);
	while (g_hash_table_iter_next(&entries, &address, &data)) {
		struct go_pool *pool = data;

		g_array_set_size(pool->handles, 0);
		for_each_element(const struct sighting, holder, pool->holders)
			*(remote_addr *)array_add(pool->handles) = list_sighting(listing, holder);
		list_crowds(listing, pool->crowds, GPOINTER_TO_SIZE(address),
			    MIN(pool->counts.waiters, MAX_GOROUTINES), pool->moved_at);
	}
}

bool go_read_pool(GHashTable *pools, const struct go_vm *vm, remote_addr address,
		  struct pool_state *out)
{
	const struct go_pool *pool = g_hash_table_lookup(pools, NUMBER_KEY(address));

	if (!pool)
		return false;
	for_each_element(const remote_addr, handle, pool->handles) {
		thread_id id = GPOINTER_TO_UINT(
			g_hash_table_lookup(vm->context->tasks, NUMBER_KEY(*handle)));

		if (id && out->holders->len < pool->counts.size)
			g_array_append_val(out->holders, id);
	}
	out->size = pool->counts.size;
	out->in_use = pool->counts.in_use;
	if (pool->is_moving || !pool->has_all_holders)
		out->passing = out->in_use - MIN(out->holders->len, out->in_use);
	out->why_unaccounted = "no goroutine has an open Rows, Tx or Conn for it";
	return true;
}
