#include "runtime/jvm/hikari.h"

#define PACKAGE "com.zaxxer.hikari.pool."
#define STATE_IN_USE 1
/* Well over what the reader follows, so that only pools long out of use are forgotten. */
#define MAX_POOLS 1024
#define MAX_STACKS 1024
/* Enough for the frames from the park to the pool's own. */
#define WAITER_BYTES 2048
/* For each pool and sweep. The next sweep starts with other threads. */
static const double SEARCH_SECONDS = 0.01;
static const double BRIEF_SEARCH_SECONDS = 0.001;

enum loan_age {
	LOAN_NEW = 1,
	LOAN_LASTING, /* the last look saw it too */
};

struct hikari_pool {
	remote_addr id;
	remote_addr object; /* where it was last seen */
	char *name;
	GHashTable *loans; /* of its connections in use, at the last look */
};

static void pool_free(void *pool)
{
	g_free(((struct hikari_pool *)pool)->name);
	g_hash_table_unref(((struct hikari_pool *)pool)->loans);
	g_free(pool);
}

void hikari_init(struct hikari *hikari, struct jvm_objects *objects)
{
	*hikari = (struct hikari){objects, g_ptr_array_new_with_free_func(pool_free),
				  .by_stack = g_hash_table_new(NULL, NULL)};
}

void hikari_clear(struct hikari *hikari)
{
	g_ptr_array_unref(hikari->pools);
	g_hash_table_unref(hikari->by_stack);
}

/* NULL for anything but a pool. */
static char *name_of(const struct hikari *hikari, remote_addr object)
{
	if (!jvm_is_a(hikari->objects, object, PACKAGE "HikariPool"))
		return NULL;
	return jvm_string_text(hikari->objects->vm,
			       jvm_object_at(hikari->objects, object, "poolName"));
}

static struct hikari_pool *pool_by_id(const struct hikari *hikari, remote_addr id)
{
	for_each_pointer(struct hikari_pool, pool, hikari->pools)
		if (pool->id == id)
			return pool;
	return NULL;
}

static struct hikari_pool *add_pool(const struct hikari *hikari, remote_addr id, const char *name)
{
	struct hikari_pool *pool = g_new(struct hikari_pool, 1);

	if (hikari->pools->len == MAX_POOLS) {
		g_hash_table_remove_all(hikari->by_stack);
		g_ptr_array_remove_index(hikari->pools, 0);
	}
	/* Another pool may have begun at the same place. */
	while (pool_by_id(hikari, id))
		id += sizeof(remote_addr);
	*pool = (struct hikari_pool){id, .name = g_strdup(name),
				     .loans = g_hash_table_new(NULL, NULL)};
	return pool;
}

static gboolean has_name(const void *pool, const void *name)
{
	return g_str_equal(((const struct hikari_pool *)pool)->name, name);
}

/* The collector moves a pool, so it goes by its name. */
static struct hikari_pool *note_pool(const struct hikari *hikari, remote_addr object)
{
	g_autofree char *name = name_of(hikari, object);
	guint index;

	if (!name)
		return NULL;

	struct hikari_pool *pool =
		g_ptr_array_find_with_equal_func(hikari->pools, name, has_name, &index)
			? g_ptr_array_steal_index(hikari->pools, index)
			: add_pool(hikari, object, name);

	pool->object = object;
	g_ptr_array_add(hikari->pools, pool);
	return pool;
}

static struct hikari_pool *innermost_pool(const struct hikari *hikari, const GArray *references)
{
	struct hikari_pool *pool = NULL;

	for (guint i = references->len; i-- > 0 && !pool;)
		pool = note_pool(hikari, g_array_index(references, remote_addr, i));
	return pool;
}

remote_addr hikari_pool_of(struct hikari *hikari, const struct stack_copy *waiter,
			   const struct stack *stack)
{
	g_autoptr(GArray) references = jvm_references_in(hikari->objects->vm, waiter->bytes,
							 MIN(waiter->size, WAITER_BYTES));
	struct hikari_pool *pool = innermost_pool(hikari, references);

	if (g_hash_table_size(hikari->by_stack) >= MAX_STACKS)
		g_hash_table_remove_all(hikari->by_stack);
	if (pool)
		g_hash_table_insert(hikari->by_stack, NUMBER_KEY(stack->hash), pool);
	/* A collection may have come between the copy and now. */
	pool = pool ?: g_hash_table_lookup(hikari->by_stack, NUMBER_KEY(stack->hash));
	if (!pool && hikari->pools->len == 1)
		pool = hikari->pools->pdata[0];
	return pool ? pool->id : 0;
}

char *hikari_pool_name(const struct hikari *hikari, remote_addr id)
{
	const struct hikari_pool *pool = pool_by_id(hikari, id);

	return g_strdup_printf("HikariCP (%s)", pool ? pool->name : "unknown");
}

/* Closing a proxy takes its delegate away, so a stale word on a stack leads to no entry. */
static remote_addr entry_behind(struct jvm_objects *objects, remote_addr object)
{
	if (jvm_is_a(objects, object, PACKAGE "ProxyStatement") ||
	    jvm_is_a(objects, object, PACKAGE "ProxyResultSet"))
		object = jvm_object_at(objects, object, "connection");
	if (!jvm_is_a(objects, object, PACKAGE "ProxyConnection"))
		return 0;

	remote_addr entry = jvm_object_at(objects, object, "poolEntry");

	return jvm_object_at(objects, object, "delegate") ==
			       jvm_object_at(objects, entry, "connection")
		       ? entry
		       : 0;
}

static int busiest_first(const void *left, const void *right, void *turn)
{
	const struct java_thread *a = *(struct java_thread *const *)left;
	const struct java_thread *b = *(struct java_thread *const *)right;
	unsigned int seed = *(unsigned int *)turn;

	return jvm_cause_is(&a->cause, JVM_WAIT_PARK) - jvm_cause_is(&b->cause, JVM_WAIT_PARK)
		       ?: descending((uint32_t)hash_mix(seed, a->id),
				     (uint32_t)hash_mix(seed, b->id));
}

static unsigned int count_lasting(GHashTable *in_use)
{
	unsigned int count = 0;

	for_each_value(void, age, in_use)
		count += GPOINTER_TO_INT(age) == LOAN_LASTING;
	return count;
}

/* Takes each entry that it finds out of `in_use`. False if it ran out of time. */
static bool find_holders(struct hikari *hikari, const struct jvm_threads *threads,
			 GHashTable *raw_states, GHashTable *in_use, GArray *holders)
{
	g_autoptr(GPtrArray) order = g_ptr_array_new();
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	double began = thread_cpu_seconds();

	for_each_value(struct java_thread, thread, threads->by_pointer)
		if (thread->address && !jvm_cause_is(&thread->cause, JVM_WAIT_OWN_THREAD))
			g_ptr_array_add(order, thread);
	hikari->turn++;
	g_ptr_array_sort_with_data(order, busiest_first, &hikari->turn);
	for_each_pointer(const struct java_thread, thread, order) {
		const struct raw_thread_state *raw_state =
			g_hash_table_lookup(raw_states, NUMBER_KEY(thread->inner_tid));

		/* Most threads are parked, and a brief loan is over before they have been searched.
		 */
		if (!g_hash_table_size(in_use) ||
		    (jvm_cause_is(&thread->cause, JVM_WAIT_PARK) && !count_lasting(in_use) &&
		     thread_cpu_seconds() > began + BRIEF_SEARCH_SECONDS))
			break;
		if (thread_cpu_seconds() > began + SEARCH_SECONDS)
			return false;

		g_autoptr(GArray) references = jvm_stack_references(
			threads->vm, thread->address,
			raw_state ? raw_state->regs.value[USER_SP] : UINT64_MAX);

		for_each_element(const remote_addr, object, references)
			if (g_hash_table_add(seen, NUMBER_KEY(*object)) &&
			    g_hash_table_remove(in_use,
						NUMBER_KEY(entry_behind(hikari->objects, *object))))
				g_array_append_val(holders, thread->id);
	}
	return true;
}

/* What a collection has left behind may still look whole, but a waiter's frames are up to date. */
static void locate_pools(const struct hikari *hikari, const struct jvm_threads *threads,
			 const GArray *waiters)
{
	for_each_value(const struct java_thread, thread, threads->by_pointer) {
		if (!waiters->len || thread->id != g_array_index(waiters, thread_id, 0))
			continue;

		g_autoptr(GArray) references =
			jvm_stack_references(threads->vm, thread->address, UINT64_MAX);

		innermost_pool(hikari, references);
	}
}

/* Gives each entry in use its enum loan_age. A return sets an entry's time, so that marks a loan.
 */
static GHashTable *list_loans(struct jvm_objects *objects, struct hikari_pool *pool,
			      const GArray *entries)
{
	g_autoptr(GHashTable) before = pool->loans;
	GHashTable *in_use = g_hash_table_new(NULL, NULL);

	pool->loans = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < MIN(entries->len, MAX_CONNECTIONS); i++) {
		remote_addr entry = g_array_index(entries, remote_addr, i);

		if (jvm_int_at(objects, entry, "state") != STATE_IN_USE)
			continue;

		void *loan =
			NUMBER_KEY(hash_mix(i, jvm_long_field(objects, entry, "lastAccessed")));

		g_hash_table_add(pool->loans, loan);
		g_hash_table_insert(in_use, NUMBER_KEY(entry),
				    GINT_TO_POINTER(g_hash_table_contains(before, loan)
							    ? LOAN_LASTING
							    : LOAN_NEW));
	}
	return in_use;
}

bool hikari_read_pool(struct hikari *hikari, const struct jvm_threads *threads,
		      GHashTable *raw_states, remote_addr id, struct pool_state *out)
{
	struct jvm_objects *objects = hikari->objects;
	uint64_t epoch = jvm_heap_epoch(threads->vm);

	/* First, since a pool that it finds may take the place of this one. */
	locate_pools(hikari, threads, out->waiters);

	struct hikari_pool *pool = pool_by_id(hikari, id);
	g_autofree char *name = pool ? name_of(hikari, pool->object) : NULL;

	if (!name || !g_str_equal(name, pool->name))
		return false;

	g_autoptr(GArray) entries = jvm_elements(
		objects->vm, jvm_object_at(objects, pool->object, "connectionBag.sharedList.array"),
		MAX_CONNECTIONS + 1);
	g_autoptr(GHashTable) in_use = list_loans(objects, pool, entries);

	out->is_cut_short = entries->len > MAX_CONNECTIONS;
	out->size = jvm_int_at(objects, pool->object, "config.maxPoolSize");
	out->in_use = g_hash_table_size(in_use);
	out->why_unaccounted =
		find_holders(hikari, threads, raw_states, in_use, out->holders)
			? "HikariCP stores no owner, and no thread's frames refer to it: it has "
			  "leaked, or is kept in a field or a ThreadLocal"
			: "HikariCP stores no owner, and there are too many threads to search";
	out->passing = g_hash_table_size(in_use) - count_lasting(in_use);
	return out->size && epoch && epoch == jvm_heap_epoch(threads->vm);
}
