/* The table of pools, on a heap where every object is a pool named for its address. */
#include "runtime/jvm/pools.h"
#include "testing.h"
#include "wrap.h"

#define MAX_POOLS 1024
#define WAITER 7

/* The one object that any stack refers to. */
static remote_addr on_stack;

/* The Makefile has the linker put these in place of the readers of a real heap. */
WRAP(bool, jvm_is_a, void)
{
	return true;
}

WRAP(remote_addr, jvm_class_of, void)
{
	return 1;
}

WRAP(remote_addr, jvm_object_at, struct jvm_objects *objects, remote_addr object)
{
	(void)objects;
	return object;
}

WRAP(char *, jvm_string_text, const struct jvm_vm *vm, remote_addr string)
{
	(void)vm;
	return g_strdup_printf("%" G_GUINT64_FORMAT, (guint64)string);
}

WRAP(GArray *, jvm_references_in, void)
{
	return g_array_append_val(array_new(sizeof(remote_addr), NULL), on_stack);
}

WRAP(GArray *, jvm_stack_references, void)
{
	return fake_jvm_references_in();
}

WRAP(uint64_t, jvm_heap_epoch, void)
{
	return 1;
}

static remote_addr pool_at(struct jvm_pools *pools, const char *library, remote_addr address)
{
	on_stack = address;
	return jvm_pool_of(pools, library, &(struct stack_copy){0}, &(struct stack){0});
}

TEST(a_pool_that_is_forgotten_while_it_is_looked_for_is_not_read)
{
	struct java_thread waiter = {.id = WAITER};
	const struct jvm_threads threads = {
		.by_pointer = scoped(g_hash_table_new(NULL, NULL), g_hash_table_unref)};
	GArray *waiters = scoped(array_new(sizeof(thread_id), NULL), g_array_unref);
	struct jvm_objects objects = {0};
	struct jvm_pools pools;

	g_hash_table_add(threads.by_pointer, &waiter);
	g_array_append_val(waiters, waiter.id);
	jvm_pools_init(&pools, &objects);

	remote_addr first = pool_at(&pools, "HikariCP", 1), second = pool_at(&pools, "HikariCP", 2);

	for (remote_addr address = 3; address <= MAX_POOLS; address++)
		pool_at(&pools, "HikariCP", address);
	assert_string_equal(jvm_pool_name(&pools, first), "HikariCP (1)");

	/* The oldest pool's waiter has moved on to one more. */
	on_stack++;
	assert_false(jvm_read_pool(&pools, &threads, NULL, first,
				   &(struct pool_state){.waiters = waiters}));
	assert_null(jvm_pool_name(&pools, first));
	assert_string_equal(jvm_pool_name(&pools, second), "HikariCP (2)");
	jvm_pools_clear(&pools);
}

TEST(a_pool_whose_objects_are_not_found_has_its_librarys_name_until_they_are)
{
	struct jvm_objects objects = {0};
	struct jvm_pools pools;

	jvm_pools_init(&pools, &objects);

	remote_addr id = pool_at(&pools, "Druid", 0);

	assert_string_equal(jvm_pool_name(&pools, id), "Druid");
	assert_int_equal(pool_at(&pools, "Druid", 8), id);
	assert_string_equal(jvm_pool_name(&pools, id), "Druid (8)");
	jvm_pools_clear(&pools);
}

TEST(a_pools_id_is_no_address_that_a_collection_could_give_to_a_lock)
{
	const remote_addr end_of_user_space = 1ULL << 56;
	struct jvm_objects objects = {0};
	struct jvm_pools pools;

	jvm_pools_init(&pools, &objects);
	assert_true(pool_at(&pools, "HikariCP", 0xfd800150) >= end_of_user_space);
	jvm_pools_clear(&pools);
}
