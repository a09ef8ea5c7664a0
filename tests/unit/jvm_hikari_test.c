/* The table of HikariCP's pools, on a heap where every object is a pool named for its address. */
#include "runtime/jvm/hikari.h"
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

TEST(a_pool_that_is_forgotten_while_it_is_looked_for_is_not_read)
{
	struct java_thread waiter = {.id = WAITER};
	const struct jvm_threads threads = {
		.by_pointer = scoped(g_hash_table_new(NULL, NULL), g_hash_table_unref)};
	GArray *waiters = scoped(array_new(sizeof(thread_id), NULL), g_array_unref);
	struct jvm_objects objects = {0};
	struct hikari hikari;

	g_hash_table_add(threads.by_pointer, &waiter);
	g_array_append_val(waiters, waiter.id);
	hikari_init(&hikari, &objects);
	for (on_stack = 1; on_stack <= MAX_POOLS; on_stack++)
		assert_int_equal(
			hikari_pool_of(&hikari, &(struct stack_copy){0}, &(struct stack){0}),
			on_stack);
	assert_new_text(hikari_pool_name(&hikari, 1), "HikariCP (1)");

	/* The oldest pool's waiter has moved on to one more. */
	assert_false(hikari_read_pool(&hikari, &threads, NULL, 1,
				      &(struct pool_state){.waiters = waiters}));
	assert_new_text(hikari_pool_name(&hikari, 1), "HikariCP (unknown)");
	assert_new_text(hikari_pool_name(&hikari, 2), "HikariCP (2)");
	hikari_clear(&hikari);
}
