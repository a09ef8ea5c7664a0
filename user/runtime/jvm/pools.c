#include "runtime/jvm/pools.h"

#include "runtime/jvm/borrowers.h"
#include "runtime/jvm/pool_kinds.h"

#define STATE_IN_USE 1
/* Well over what the reader follows, so that only pools long out of use are forgotten. */
#define MAX_POOLS 1024
#define MAX_STACKS 1024
#define MAX_PARTS 256
/* Enough for the frames from the park to the pool's own. */
#define WAITER_BYTES 2048
/* The low bits of the header that a collection leaves behind when it copies an object. */
#define FORWARDED 3
/* In every id. Once a pool has moved, a lock may come to have the address at which it was. */
#define POOL_TAG (1ULL << 56)

/* Where a pool was last seen. */
struct place {
	const struct pool_kind *kind; /* NULL if it has not been */
	remote_addr whole;
	remote_addr part;   /* the whole again, unless it has parts */
	uint32_t part_hash; /* of its key */
};

struct java_pool {
	remote_addr id;
	const char *library;
	char *name;
	struct place place;
	uint64_t placed_in_epoch;
	remote_addr klass; /* of its part */
	GHashTable *loans; /* the sweep that first saw each of those at the last look */
};

static void pool_free(void *pool)
{
	g_free(((struct java_pool *)pool)->name);
	g_hash_table_unref(((struct java_pool *)pool)->loans);
	g_free(pool);
}

void jvm_pools_init(struct jvm_pools *pools, struct jvm_objects *objects)
{
	*pools = (struct jvm_pools){objects, g_ptr_array_new_with_free_func(pool_free),
				    g_hash_table_new(NULL, NULL)};
}

void jvm_pools_clear(struct jvm_pools *pools)
{
	g_ptr_array_unref(pools->known);
	g_hash_table_unref(pools->by_stack);
}

/* "10.0.0.7:8080", or NULL for anything but an HttpRoute. */
static char *route_name(struct jvm_objects *objects, remote_addr route)
{
	remote_addr target = jvm_object_at(objects, route, "targetHost");
	g_autofree char *host =
		jvm_string_text(objects->vm, jvm_object_at(objects, target, "hostname host.name"));
	int port = (int)jvm_int_at(objects, target, "port host.port");

	return host && port > 0 ? g_strdup_printf("%s:%d", host, port) : g_steal_pointer(&host);
}

static char *label_of(struct jvm_objects *objects, const struct place *place)
{
	if (!place->kind->label)
		return route_name(objects, jvm_object_at(objects, place->part, "route"));

	remote_addr label = jvm_object_at(objects, place->whole, place->kind->label);

	return jvm_string_text(objects->vm, label)
		       ?: jvm_class_name(&objects->vm->names, jvm_class_of(objects, label));
}

static char *name_of(struct jvm_objects *objects, const struct place *place)
{
	g_autofree char *label = label_of(objects, place);

	return label ? g_strdup_printf("%s (%s)", place->kind->name, label)
		     : g_strdup(place->kind->name);
}

/* Higher for one that is further in; 0 if it is not there. */
static guint depth_among(const GArray *references, remote_addr object)
{
	guint depth = references->len;

	while (depth && g_array_index(references, remote_addr, depth - 1) != object)
		depth--;
	return depth;
}

static void find_part(struct jvm_objects *objects, const GArray *references, remote_addr anchor,
		      struct place *place)
{
	const struct pool_kind *kind = place->kind;
	g_autoptr(GArray) parts = jvm_map_entries(
		objects, jvm_object_at(objects, place->whole, kind->parts.map), MAX_PARTS);
	g_autofree char *route =
		kind->parts.route
			? route_name(objects, jvm_object_at(objects, anchor, kind->parts.route))
			: NULL;
	guint best = 0;

	place->part = 0;
	for_each_element(const struct map_entry, part, parts) {
		g_autofree char *its = route && !best ? route_name(objects, part->key) : NULL;
		guint fit = route ? !g_strcmp0(its, route) : depth_among(references, part->value);

		if (fit <= best)
			continue;
		best = fit;
		place->part = part->value;
		place->part_hash = part->hash;
	}
}

static struct place find_place(struct jvm_objects *objects, const char *library,
			       const GArray *references)
{
	for (guint i = references->len; i-- > 0;) {
		remote_addr object = g_array_index(references, remote_addr, i);

		for (const struct pool_kind *kind = POOL_KINDS; kind->name; kind++) {
			if (!g_str_equal(kind->name, library) ||
			    !jvm_is_a(objects, object, kind->class))
				continue;

			remote_addr whole = jvm_object_at(objects, object, kind->pool);
			struct place place = {kind, whole, .part = whole};

			if (kind->parts.map)
				find_part(objects, references, object, &place);
			if (place.part)
				return place;
		}
	}
	return (struct place){0};
}

static struct java_pool *pool_by_id(const struct jvm_pools *pools, remote_addr id)
{
	for_each_pointer(struct java_pool, pool, pools->known)
		if (pool->id == id)
			return pool;
	return NULL;
}

static struct java_pool *add_pool(const struct jvm_pools *pools, const char *library,
				  remote_addr id)
{
	struct java_pool *pool = g_new(struct java_pool, 1);

	if (pools->known->len == MAX_POOLS) {
		g_hash_table_remove_all(pools->by_stack);
		g_ptr_array_remove_index(pools->known, 0);
	}
	id |= POOL_TAG;
	/* Another pool may have begun at the same place. */
	while (pool_by_id(pools, id))
		id += sizeof(remote_addr);
	*pool = (struct java_pool){id, library, g_strdup(library),
				   .loans = g_hash_table_new(NULL, NULL)};
	g_ptr_array_add(pools->known, pool);
	return pool;
}

/* Two addresses are two pools only if both are in use between the same two collections. */
static bool may_have_moved(const struct jvm_vm *vm, const struct java_pool *pool, remote_addr to)
{
	uint64_t epoch = jvm_heap_epoch(vm);

	return !epoch || epoch != pool->placed_in_epoch || vm->moving_collector ||
	       (jvm_word(jvm_walk_of(vm), to, 0) & FORWARDED) == FORWARDED ||
	       (jvm_word(jvm_walk_of(vm), pool->place.part, 0) & FORWARDED) == FORWARDED;
}

static struct java_pool *recognise(const struct jvm_pools *pools, const struct place *place,
				   const char *name)
{
	struct java_pool *moved = NULL, *unplaced = NULL;

	for_each_pointer(struct java_pool, pool, pools->known) {
		if (!pool->place.kind && g_str_equal(pool->library, place->kind->name))
			unplaced = pool;
		if (!pool->place.kind || !g_str_equal(pool->name, name))
			continue;
		if (pool->place.part == place->part)
			return pool;
		if (may_have_moved(pools->objects->vm, pool, place->part))
			moved = pool;
	}
	return moved ?: unplaced;
}

/* The innermost pool that a waiter's frames refer to, or NULL. */
static struct java_pool *note_pool(const struct jvm_pools *pools, const char *library,
				   const GArray *references)
{
	const struct place place = find_place(pools->objects, library, references);

	if (!place.kind)
		return NULL;

	char *name = name_of(pools->objects, &place);
	struct java_pool *pool =
		recognise(pools, &place, name) ?: add_pool(pools, library, place.part);
	guint index;

	if (pool->place.part != place.part)
		pool->placed_in_epoch = jvm_heap_epoch(pools->objects->vm);
	g_free(pool->name);
	pool->name = name;
	pool->place = place;
	pool->klass = jvm_class_of(pools->objects, place.part);
	g_ptr_array_find(pools->known, pool, &index);
	g_ptr_array_add(pools->known, g_ptr_array_steal_index(pools->known, index));
	return pool;
}

/* NULL if the library has several. */
static struct java_pool *only_pool(const struct jvm_pools *pools, const char *library)
{
	struct java_pool *only = NULL;

	for_each_pointer(struct java_pool, pool, pools->known) {
		if (!g_str_equal(pool->library, library))
			continue;
		if (only)
			return NULL;
		only = pool;
	}
	return only ?: add_pool(pools, library, 0);
}

remote_addr jvm_pool_of(struct jvm_pools *pools, const char *library,
			const struct stack_copy *waiter, const struct stack *stack)
{
	g_autoptr(GArray) references = jvm_references_in(pools->objects->vm, waiter->bytes,
							 MIN(waiter->size, WAITER_BYTES));
	struct java_pool *pool = note_pool(pools, library, references);

	if (g_hash_table_size(pools->by_stack) >= MAX_STACKS)
		g_hash_table_remove_all(pools->by_stack);
	if (pool)
		g_hash_table_insert(pools->by_stack, NUMBER_KEY(stack->hash), pool);
	/* A collection may have come between the copy and now. */
	pool = pool ?: g_hash_table_lookup(pools->by_stack, NUMBER_KEY(stack->hash));
	pool = pool ?: only_pool(pools, library);
	return pool ? pool->id : 0;
}

const char *jvm_pool_name(const struct jvm_pools *pools, remote_addr id)
{
	const struct java_pool *pool = pool_by_id(pools, id);

	return pool ? pool->name : NULL;
}

/* What a collection has left behind may still look whole, but a waiter's frames are up to date. */
static void locate_pool(const struct jvm_pools *pools, const struct java_pool *pool,
			const struct jvm_threads *threads, const GArray *waiters)
{
	for_each_value(const struct java_thread, thread, threads->by_pointer) {
		if (!pool || !waiters->len || thread->id != g_array_index(waiters, thread_id, 0))
			continue;

		g_autoptr(GArray) references =
			jvm_stack_references(threads->vm, thread->address, UINT64_MAX);

		note_pool(pools, pool->library, references);
		return;
	}
}

/* A negative limit is none. */
static unsigned int count_at(struct jvm_objects *objects, remote_addr object, const char *paths)
{
	return (unsigned int)MAX((int)jvm_int_at(objects, object, paths), 0);
}

static unsigned int size_of(struct jvm_objects *objects, const struct place *place)
{
	const struct pool_kind *kind = place->kind;

	if (kind->parts.sizes) {
		g_autoptr(GArray) sizes = jvm_map_entries(
			objects, jvm_object_at(objects, place->whole, kind->parts.sizes),
			MAX_PARTS);

		for_each_element(const struct map_entry, size, sizes)
			if (size->hash == place->part_hash)
				return count_at(objects, size->value, "value");
	}
	return count_at(objects, place->part, kind->parts.size)
		       ?: count_at(objects, place->whole, kind->size);
}

/* Gives what each entry in use has lent its enum loan_age. NULL if it has no list of them. */
static GHashTable *list_loans(struct jvm_objects *objects, struct java_pool *pool,
			      remote_addr owner, unsigned int sweep, struct pool_state *out)
{
	const struct pool_kind *kind = pool->place.kind;
	remote_addr all = kind->entries.all ? jvm_object_at(objects, owner, kind->entries.all) : 0;

	if (!all)
		return NULL;

	g_autoptr(GArray) entries = jvm_map_entries(objects, all, MAX_CONNECTIONS + 1);
	g_autoptr(GHashTable) before = pool->loans;
	GHashTable *lent = g_hash_table_new(NULL, NULL);

	pool->loans = g_hash_table_new(NULL, NULL);
	out->is_cut_short = entries->len > MAX_CONNECTIONS;
	g_array_set_size(entries, MIN(entries->len, MAX_CONNECTIONS));
	for_each_element(const struct map_entry, element, entries) {
		remote_addr entry = kind->entries.are_values ? element->value : element->key;

		if (kind->entries.state &&
		    jvm_int_at(objects, entry, kind->entries.state) != STATE_IN_USE)
			continue;

		void *loan = NUMBER_KEY(hash_mix(
			element->hash, jvm_long_field(objects, entry, kind->entries.loan)));
		void *first_seen = g_hash_table_lookup(before, loan) ?: NUMBER_KEY(sweep);

		g_hash_table_insert(pool->loans, loan, first_seen);
		g_hash_table_insert(
			lent,
			NUMBER_KEY(jvm_object_at(objects, entry, kind->entries.lent) ?: entry),
			GINT_TO_POINTER(first_seen == NUMBER_KEY(sweep) ? LOAN_NEW : LOAN_LASTING));
	}
	return lent;
}

/* The limit on all its parts together, if they have reached that; else 0. */
static unsigned int reached_total(struct jvm_objects *objects, const struct place *place)
{
	unsigned int total = count_at(objects, place->whole, place->kind->parts.total_size);

	return count_at(objects, place->whole, place->kind->parts.total_in_use) >= total ? total
											 : 0;
}

bool jvm_read_pool(struct jvm_pools *pools, const struct jvm_threads *threads,
		   GHashTable *raw_states, remote_addr id, struct pool_state *out)
{
	struct jvm_objects *objects = pools->objects;
	uint64_t epoch = jvm_heap_epoch(threads->vm);

	/* First, since a pool that it finds may take the place of this one. */
	locate_pool(pools, pool_by_id(pools, id), threads, out->waiters);

	struct java_pool *pool = pool_by_id(pools, id);
	const struct place *place = pool && pool->place.kind ? &pool->place : NULL;
	g_autofree char *name = place ? name_of(objects, place) : NULL;

	if (!name || !g_str_equal(name, pool->name) ||
	    jvm_class_of(objects, place->part) != pool->klass)
		return false;

	unsigned int total = reached_total(objects, place);
	g_autoptr(GHashTable) loans =
		list_loans(objects, pool, total ? place->whole : place->part, threads->sweeps, out);

	out->size = total ?: size_of(objects, place);
	if (loans) {
		const struct borrower_search search = {objects, threads, raw_states, out->waiters,
						       place->kind->entries.is_wrapped};

		out->in_use = g_hash_table_size(loans);
		out->why_unaccounted =
			find_borrowers(&search, loans, out->holders)
				? "the pool stores no owner, and no thread's frames refer to it: "
				  "it "
				  "has leaked, or is kept in a field or a ThreadLocal"
				: "the pool stores no owner, and there are too many threads to "
				  "search";
		out->passing = g_hash_table_size(loans) - count_lasting_loans(loans);
	} else {
		out->in_use = total ?: count_at(objects, place->whole, place->kind->in_use);
		out->passing = out->in_use;
	}
	return (out->size || out->in_use) && epoch && epoch == jvm_heap_epoch(threads->vm);
}
