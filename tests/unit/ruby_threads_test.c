/* The walks over threads, their frames and their mutexes. Each must end, whatever it meets. */
#include "ruby_heap.h"
#include "runtime/ruby/locks.h"
#include "runtimes/ruby_walk.h"

#define CFUNC_FLAGS (RUBY_FRAME_MAGIC_CFUNC | RUBY_FRAME_IS_C | 0x2)
#define FIBER 0xf1b0

static remote_addr list_head(const struct ruby_vm *vm)
{
	return vm->config.main_root + vm->layout->shared.root_threads;
}

/* Puts a thread with no frames at the front of the Ractor's list. */
static remote_addr add_thread(const struct ruby_vm *vm, uint64_t pthread)
{
	const struct ruby_layout *layout = vm->layout;
	remote_addr thread = heap_block(layout->shared.thread_size), context = heap_block(64);
	size_t stack_bytes = (size_t)layout->shared.frame_size * 1000;
	remote_addr stack = heap_block(stack_bytes);

	*(struct ruby_context *)context = (struct ruby_context){
		stack, stack_bytes / 8, stack + stack_bytes - layout->shared.frame_size};
	heap_put(context + layout->context_fiber, FIBER);
	heap_put(thread, ruby_word(vm, list_head(vm)) ?: list_head(vm));
	heap_put(thread + layout->shared.native_pthread, pthread);
	heap_put(thread + layout->shared.thread_ec, context);
	heap_put(thread + layout->thread_root_fiber, FIBER);
	heap_put(thread + layout->thread_scheduler, RUBY_NIL);
	heap_put(list_head(vm), thread);
	return thread;
}

static struct ruby_context *context_of(const struct ruby_vm *vm, remote_addr thread)
{
	return (struct ruby_context *)ruby_word(vm, thread + vm->layout->shared.thread_ec);
}

/* `env` is the start of a struct ruby_env. */
static void push_frame(const struct ruby_vm *vm, remote_addr thread, ruby_value self,
		       remote_addr env)
{
	struct ruby_context *context = context_of(vm, thread);

	context->frame -= vm->layout->shared.frame_size;
	*(struct ruby_control_frame *)context->frame = (struct ruby_control_frame){
		.pc = 0x10, .iseq = 0x20, .self = self, .env = env + 16};
}

static ruby_value lock_mutex(const struct ruby_vm *vm, remote_addr thread, uint64_t fiber)
{
	remote_addr kept = thread + vm->layout->shared.thread_keeping_mutexes;
	remote_addr data = HEAP_WORDS(fiber, ruby_word(vm, kept));

	heap_put(kept, data);
	return HEAP_WORDS(RUBY_DATA, 0, 0, 1, data);
}

static GHashTable *list_threads(const struct ruby_vm *vm)
{
	GHashTable *threads = scoped(g_hash_table_new(NULL, NULL), g_hash_table_unref);

	ruby_list_threads(vm, threads);
	return threads;
}

static struct ruby_raw_stack *copy_stack(const struct ruby_vm *vm, remote_addr thread)
{
	struct ruby_raw_stack *stack = scoped(g_malloc(sizeof(*stack)), g_free);

	return ruby_copy_stack(vm, thread, stack) ? stack : NULL;
}

TEST(threads_are_listed_by_pthread_even_from_a_broken_list)
{
	struct ruby_vm *vm = heap_vm();
	remote_addr last = add_thread(vm, 7), first = add_thread(vm, 9);

	assert_int_equal(g_hash_table_size(list_threads(vm)), 2);
	assert_true(ruby_list_threads(vm, list_threads(vm)));
	heap_put(last, first);
	assert_false(ruby_list_threads(vm, list_threads(vm)));
	assert_int_equal(g_hash_table_size(list_threads(vm)), 2);
	heap_put(last, UNMAPPED);
	assert_ptr_equal(g_hash_table_lookup(list_threads(vm), NUMBER_KEY(7)), last);
}

TEST(a_sleeper_that_ruby_2_5_still_names_does_not_hold_the_gvl)
{
	enum {
		SLEEPING = 1,
		SLEEPING_FOR_EVER = 2
	};
	struct ruby_vm *vm = heap_vm_of("2.5.7");
	const struct ruby_offsets *offsets = &vm->config.offsets;
	remote_addr root = vm->config.main_root, named = heap_block(offsets->thread_size);

	heap_put(root + offsets->root_gvl_owner, named);
	for (uint64_t is_taken = 0; is_taken <= 1; is_taken++) {
		for (uint64_t status = 0; status <= RUBY_STATUS_MASK; status++) {
			heap_put(root + offsets->root_gvl_taken, is_taken);
			heap_put(named + offsets->thread_status, status);
			assert_int_equal(ruby_holds_gvl(ruby_read_memory, (void *)vm->process,
							&vm->config, named),
					 is_taken && status != SLEEPING &&
						 status != SLEEPING_FOR_EVER);
		}
	}
}

TEST(a_mutex_is_held_by_the_thread_that_keeps_it)
{
	struct ruby_vm *vm = heap_vm();
	remote_addr holder = add_thread(vm, 7), other = add_thread(vm, 9);
	ruby_value outer = lock_mutex(vm, holder, FIBER), inner = lock_mutex(vm, holder, FIBER);
	remote_addr looped = ruby_word(vm, lock_mutex(vm, other, FIBER) + RUBY_DATA_POINTER);
	ruby_value unlocked = HEAP_WORDS(RUBY_DATA, 0, 0, 1, heap_block(16));

	heap_put(looped + vm->layout->shared.mutex_next, looped);
	assert_int_equal(ruby_mutex_holder(vm, list_threads(vm), outer), holder);
	assert_int_equal(ruby_mutex_holder(vm, list_threads(vm), inner), holder);
	assert_int_equal(ruby_mutex_holder(vm, list_threads(vm), unlocked), 0);
	assert_int_equal(ruby_mutex_holder(vm, list_threads(vm), UNMAPPED), 0);
}

TEST(frames_come_innermost_first_and_a_block_has_its_method)
{
	struct ruby_vm *vm = heap_vm();
	remote_addr thread = add_thread(vm, 7), method_env = HEAP_WORDS(0xaa0, 0, 0x2);

	push_frame(vm, thread, 0, method_env);
	push_frame(vm, thread, 0, HEAP_WORDS(0xbb0, 0, CFUNC_FLAGS));
	push_frame(vm, thread, 0, HEAP_WORDS(0, (method_env + 16) | 1, 0));

	const struct ruby_raw_stack *stack = copy_stack(vm, thread);

	assert_int_equal(stack->depth, 3);
	assert_int_equal(stack->frames[0].method, 0xaa0);
	assert_int_equal(stack->frames[1].method, 0xbb0);
	assert_int_equal(stack->frames[1].iseq, 0);
	assert_int_equal(stack->frames[2].method, 0xaa0);
}

TEST(deep_stacks_looping_blocks_and_false_sizes_are_cut_short)
{
	struct ruby_vm *vm = heap_vm();
	remote_addr thread = add_thread(vm, 7), looped = HEAP_WORDS(0xaa0, 0, 0);

	heap_put(looped + 8, looped + 16);
	for (int i = 0; i < 900; i++)
		push_frame(vm, thread, 0, looped);
	assert_int_equal(copy_stack(vm, thread)->depth, RUBY_MAX_FRAMES);
	assert_int_equal(copy_stack(vm, thread)->gap, RUBY_MAX_FRAMES - RUBY_OUTER_FRAMES);
	assert_int_equal(copy_stack(vm, thread)->frames[0].method, 0);
	*context_of(vm, thread) = (struct ruby_context){0, 1ULL << 60, UNMAPPED};
	assert_int_equal(copy_stack(vm, thread)->depth, 0);
	assert_null(copy_stack(vm, UNMAPPED));
}

TEST(a_holder_is_inside_only_the_block_of_this_very_lock)
{
	struct ruby_vm *vm = heap_vm();
	remote_addr thread = add_thread(vm, 7), synchronize = HEAP_WORDS(0xbb0, 0, CFUNC_FLAGS);
	ruby_value plain = lock_mutex(vm, thread, FIBER), wrapped = lock_mutex(vm, thread, FIBER);
	ruby_value monitor = HEAP_WORDS(RUBY_DATA, 0, 0, 1, HEAP_WORDS(1, FIBER, wrapped));

	push_frame(vm, thread, monitor, synchronize);
	assert_int_equal(ruby_holder_place(vm, thread, wrapped), PLACE_INSIDE);
	assert_int_equal(ruby_holder_place(vm, thread, plain), PLACE_NO_BLOCK);
	push_frame(vm, thread, plain, synchronize);
	assert_int_equal(ruby_holder_place(vm, thread, plain), PLACE_INSIDE);
}

TEST(a_lock_in_a_suspended_fiber_is_left_behind_unless_a_scheduler_will_resume_it)
{
	struct ruby_vm *vm = heap_vm();
	remote_addr thread = add_thread(vm, 7);
	ruby_value mutex = lock_mutex(vm, thread, FIBER + 0x100);

	assert_int_equal(ruby_holder_place(vm, thread, mutex), PLACE_LEFT);
	heap_put(thread + vm->layout->thread_scheduler, heap_block(40));
	assert_int_equal(ruby_holder_place(vm, thread, mutex), PLACE_INSIDE);
}
