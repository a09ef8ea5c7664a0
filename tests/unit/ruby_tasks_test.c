/* What one look at Ruby's M:N threads makes of each. */
#include "ruby_heap.h"
#include "runtime/ruby/tasks.h"

static struct ruby_vm *sharing_vm(void)
{
	struct ruby_vm *vm = heap_vm_of("3.4.8");
	remote_addr head = vm->config.main_root + vm->layout->shared.root_threads;

	heap_put(head, head);
	heap_put(vm->config.main_root + vm->layout->shared.root_shares_threads, 1);
	return vm;
}

/* At the front of the list, asleep. */
static remote_addr add_task(const struct ruby_vm *vm)
{
	const struct ruby_offsets *offsets = &vm->layout->shared;
	remote_addr head = vm->config.main_root + offsets->root_threads;
	remote_addr thread = heap_block(offsets->thread_size);

	heap_put(thread, ruby_word(vm, head));
	heap_put(thread + offsets->thread_root, vm->config.main_root);
	heap_put(thread + offsets->thread_queue_node, thread + offsets->thread_queue_node);
	heap_put(head, thread);
	return thread;
}

static GArray *tasks_of(const struct ruby_vm *vm)
{
	GArray *tasks = scoped(array_new(sizeof(struct task), NULL), g_array_unref);

	ruby_list_tasks(vm, tasks);
	return tasks;
}

static struct task first_task(const struct ruby_vm *vm)
{
	return g_array_index(tasks_of(vm), struct task, 0);
}

TEST(the_gvls_owner_runs_only_once_it_has_a_native_thread)
{
	struct ruby_vm *vm = sharing_vm();
	remote_addr thread = add_task(vm);

	heap_put(vm->config.main_root + vm->layout->shared.root_gvl_owner, thread);
	assert_int_equal(first_task(vm).state, TASK_READY);
	heap_put(thread + vm->layout->shared.thread_native, heap_block(64));
	assert_int_equal(first_task(vm).state, TASK_RUNNING);
}

TEST(a_mutexs_waiter_that_is_in_the_queue_waits_for_the_gvl)
{
	struct ruby_vm *vm = sharing_vm();
	remote_addr thread = add_task(vm);

	heap_put(thread + vm->layout->shared.thread_locking_mutex, 0xa000);
	assert_int_equal(first_task(vm).cause.class, CAUSE_RUNTIME_LOCK);
	assert_int_equal(first_task(vm).cause.address, 0xa000);
	heap_put(thread + vm->layout->shared.thread_queue_node, heap_block(16));
	assert_int_equal(first_task(vm).cause.class, CAUSE_GVL);
}

TEST(a_fingerprint_changes_with_the_thread_and_not_with_its_neighbours)
{
	struct ruby_vm *vm = sharing_vm();
	remote_addr thread = add_task(vm);
	uint64_t before = first_task(vm).fingerprint;

	heap_put(thread + 8, heap_block(16));
	assert_int_equal(first_task(vm).fingerprint, before);
	heap_put(thread + vm->layout->shared.thread_keeping_mutexes, heap_block(16));
	assert_int_not_equal(first_task(vm).fingerprint, before);
}

TEST(the_list_of_tasks_ends_even_if_it_is_broken)
{
	struct ruby_vm *vm = sharing_vm();
	remote_addr last = add_task(vm), first = add_task(vm);

	assert_int_equal(tasks_of(vm)->len, 2);
	heap_put(last, UNMAPPED);
	assert_int_equal(tasks_of(vm)->len, 2);
	heap_put(last, first);
	assert_int_equal(tasks_of(vm)->len, RUBY_MAX_THREADS);
}

TEST(threads_with_native_ones_of_their_own_are_no_tasks)
{
	struct ruby_vm *vm = sharing_vm();

	add_task(vm);
	heap_put(vm->config.main_root + vm->layout->shared.root_shares_threads, 0);
	assert_int_equal(tasks_of(vm)->len, 0);
}
