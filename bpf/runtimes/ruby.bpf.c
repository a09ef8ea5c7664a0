/* CRuby, read while one of its threads is current: what it waits for, and its frames. */
#include "runtimes/ruby.h"
#include "core/saved_regs.h"
#include "runtimes/ruby_walk.h"

/* New threads are at the end of the list, so a short search finds them. */
#define SHORT_SEARCH 8
/* A thread that Ruby does not know would otherwise search the whole list at every block. */
#define LONG_SEARCH_PAUSE_NS 250000000
#define LIST_PREVIOUS 8
/* Of the GVL's queue, from its end. A tick is rare enough to look at all of a long one. */
#define QUEUE_SEARCH 16
#define QUEUE_SEARCH_AT_TICK 128

static __always_inline long read_memory(void *unused, void *out, __u32 size, __u64 address)
{
	(void)unused;
	return bpf_probe_read_user(out, size, (void *)address);
}

static __always_inline const struct ruby_config *ruby_of(const struct runtime_config *config)
{
	return (const struct ruby_config *)config->layout;
}

/* Not inlined: the verifier would walk its branches at every step of a search. */
__noinline __u64 ruby_thread_pointer_of(struct runtime_config *config, __u64 thread)
{
	return config ? ruby_thread_pointer(read_memory, NULL, ruby_of(config), thread) : 0;
}

static __always_inline bool holds_gvl(const struct ruby_config *ruby,
				      const struct runtime_thread *thread)
{
	return thread->handle &&
	       ruby_gvl_holder(read_memory, NULL, ruby, thread->own.ruby.root) == thread->handle;
}

/* Ruby gives a finished thread's native thread to the next one, so the handle can go stale. */
static __always_inline bool is_thread(struct runtime_config *config, __u64 thread, __u64 pointer)
{
	const struct ruby_config *ruby = ruby_of(config);

	return ruby_thread_pointer_of(config, thread) == pointer &&
	       (read_user_word(thread + ruby->offsets.thread_status) & RUBY_STATUS_MASK) !=
		       RUBY_STATUS_KILLED;
}

/* The thread before `node` in its root, or else the last of the next root. 0 after them all. */
__noinline __u64 ruby_search_step(struct runtime_config *config, struct runtime_thread *search,
				  __u64 node)
{
	if (!config || !search)
		return 0;

	const struct ruby_config *ruby = ruby_of(config);

	node = read_user_word(node + LIST_PREVIOUS);
	if (node != search->own.ruby.root + ruby->offsets.root_threads)
		return node;
	search->own.ruby.root = ruby_next_root(read_memory, NULL, ruby, search->own.ruby.root);
	return read_user_word(search->own.ruby.root + ruby->offsets.root_threads + LIST_PREVIOUS);
}

__noinline int ruby_search_threads(struct runtime_config *config, struct runtime_thread *thread,
				   __u64 pointer)
{
	if (!config || !thread)
		return 0;

	const struct ruby_config *ruby = ruby_of(config);
	/* Tasks take turns on a native thread, and the one that is running has the GVL. */
	__u64 node = thread->own.ruby.carries_tasks
			     ? ruby_gvl_holder(read_memory, NULL, ruby, thread->own.ruby.root)
			     : 0;

	thread->handle = node && ruby_thread_pointer_of(config, node) == pointer ? node : 0;
	if (thread->handle)
		return 0;

	__u64 now = bpf_ktime_get_ns();

	thread->own.ruby.root = ruby->main_root;
	node = thread->own.ruby.root + ruby->offsets.root_threads;
	for (int i = 0; i < RUBY_SEARCHED_THREADS; i++) {
		node = ruby_search_step(config, thread, node);
		if (!node || (i == SHORT_SEARCH && now < thread->own.ruby.search_after))
			break;
		if (ruby_thread_pointer_of(config, node) == pointer) {
			thread->handle = node;
			break;
		}
	}
	if (!thread->handle && now >= thread->own.ruby.search_after)
		thread->own.ruby.search_after = now + LONG_SEARCH_PAUSE_NS;
	if (!thread->handle)
		thread->own.ruby.root = ruby->main_root;
	thread->own.ruby.carries_tasks =
		ruby_shares_threads(read_memory, NULL, ruby, thread->own.ruby.root);
	return 0;
}

static __always_inline __u64 current_ruby_thread(struct runtime_config *config,
						 struct runtime_thread *thread)
{
	__u64 pointer = thread_pointer(bpf_get_current_task_btf());

	if (!thread->handle || !is_thread(config, thread->handle, pointer))
		ruby_search_threads(config, thread, pointer);
	return thread->handle;
}

__noinline int ruby_view_thread(struct runtime_config *config, struct runtime_thread *thread,
				struct runtime_view *view)
{
	if (!config || !thread || !view)
		return 0;

	const struct ruby_config *ruby = ruby_of(config);
	__u64 self = current_ruby_thread(config, thread);

	/* A task's waits are found by the task poll. */
	if (thread->own.ruby.carries_tasks)
		return 0;
	view->has_silent_gvl = ruby_readies_silently(ruby);
	if (view->is_blocking)
		ruby_classify(read_memory, NULL, ruby, thread->own.ruby.root, self,
			      view->futex_address, &view->cause);
	if (view->cause.class != CAUSE_GVL && holds_gvl(ruby, thread))
		view->held_gvl = ruby_gvl(ruby, thread->own.ruby.root);
	else if (view->has_silent_gvl && view->futex_address &&
		 (view->cause.class == CAUSE_RUNTIME_CALL ||
		  view->cause.class == CAUSE_RUNTIME_LOCK))
		view->silent_gvl = ruby_gvl(ruby, thread->own.ruby.root);
	return 0;
}

/* A thread sleeps on the same word as it queues on, but only a sleep can be interrupted. */
__noinline int ruby_sign_gvl_wait(struct runtime_config *config, struct runtime_thread *thread,
				  __u64 futex, struct wait_signature *out)
{
	if (!config || !thread || !out)
		return 0;

	const struct ruby_offsets *offsets = &ruby_of(config)->offsets;

	out->gvl = (struct gvl_signature){.futexes = thread->own.ruby.root + offsets->root_gvl,
					  .futexes_size = offsets->gvl_size,
					  .word = ruby_gvl(ruby_of(config), thread->own.ruby.root),
					  .held_value = thread->handle};
	if (futex - out->gvl.futexes >= out->gvl.futexes_size && !ruby_of(config)->is_musl)
		out->witness = thread->handle + offsets->thread_unblock;
	return 0;
}

__noinline __u64 ruby_collecting(struct runtime_config *config, struct runtime_thread *thread)
{
	if (!config || !thread)
		return 0;

	const struct ruby_config *ruby = ruby_of(config);

	if (!(read_user_word(ruby->gc_flags) & RUBY_DURING_GC) ||
	    !current_ruby_thread(config, thread) || !holds_gvl(ruby, thread))
		return 0;
	return (__u32)read_user_word(ruby->gc_reason);
}

/* Unlocking clears the owner and then wakes a waiter, all under the GVL. */
__noinline int ruby_is_hand_over(struct runtime_config *config, struct runtime_thread *waker,
				 __u64 lock)
{
	if (!config || !waker)
		return 0;

	__u64 mutex = read_user_word(lock + RUBY_DATA_POINTER);

	return mutex && current_ruby_thread(config, waker) && holds_gvl(ruby_of(config), waker) &&
	       !read_user_word(mutex);
}

/* By now the current thread may have taken the lock again. If another has it, this was a timeout.
 */
__noinline int ruby_note_readied(struct runtime_config *config, struct watched_thread *holder,
				 struct requeue_search *search, __u64 thread)
{
	if (!config || !holder || !search)
		return 0;

	const struct ruby_offsets *offsets = &ruby_of(config)->offsets;
	__u64 lock = read_user_word(thread + offsets->thread_locking_mutex);
	__u64 mutex = lock ? read_user_word(lock + RUBY_DATA_POINTER) : 0;
	bool released =
		mutex &&
		(!read_user_word(mutex) ||
		 mutex == read_user_word(holder->runtime.handle + offsets->thread_keeping_mutexes));

	return note_readied(holder, search, thread, released);
}

__noinline int ruby_find_readied(struct runtime_config *config, struct watched_thread *holder,
				 struct requeue_search *search)
{
	if (!config || !holder || !search || !ruby_readies_silently(ruby_of(config)))
		return 0;

	const struct ruby_config *ruby = ruby_of(config);
	__u64 self = current_ruby_thread(config, &holder->runtime);
	__u64 owner = ruby_gvl_holder(read_memory, NULL, ruby, holder->runtime.own.ruby.root);

	if (!self || !owner || (owner != self && owner != search->woken))
		return 0;
	if (owner != self)
		ruby_note_readied(config, holder, search, owner);

	__u64 head = holder->runtime.own.ruby.root + ruby->offsets.root_gvl_queue;
	__u64 node = head;

	for (int i = 0; i < QUEUE_SEARCH_AT_TICK; i++) {
		node = read_user_word(node + LIST_PREVIOUS);
		if (!node || node == head || (i == QUEUE_SEARCH && !search->lateness_ns))
			break;
		ruby_note_readied(config, holder, search, node - ruby->offsets.thread_queue_node);
	}
	return 1;
}

/* Not inlined, so that the verifier walks it once and not once per frame. */
__noinline int ruby_append_frame(struct ruby_raw_stack *stack, __u64 address)
{
	if (!stack)
		return 0;

	__u64 depth = stack->depth;

	if (depth < RUBY_MAX_FRAMES)
		stack->depth += ruby_read_frame(read_memory, NULL, address, &stack->frames[depth]);
	return 0;
}

/* Returns the frame at which it stopped. Not inlined, or the verifier would multiply two loops. */
__noinline __u64 ruby_append_frames(struct ruby_raw_stack *stack, __u64 frame, __u64 end,
				    __u64 frame_size)
{
	for (int i = 0; i < RUBY_MAX_FRAMES - RUBY_OUTER_FRAMES && frame < end; i++) {
		ruby_append_frame(stack, frame);
		frame += frame_size;
	}
	return frame;
}

/* Returns the number of bytes written. */
__noinline int ruby_copy_frames(struct runtime_config *config, struct runtime_thread *thread,
				struct runtime_copy *out)
{
	if (!config || !thread || !out)
		return 0;

	const struct ruby_config *ruby = ruby_of(config);
	struct ruby_raw_stack *stack = (struct ruby_raw_stack *)out;
	__u64 self = current_ruby_thread(config, thread);
	struct ruby_context context;

	if (!self || read_memory(NULL, &context, sizeof(context),
				 read_user_word(self + ruby->offsets.thread_ec)))
		return 0;
	ruby_start_stack(read_memory, NULL, ruby, self, stack);

	__u64 end = ruby_frames_end(&context, &ruby->offsets);
	__u64 frame = ruby_append_frames(stack, context.frame, end, ruby->offsets.frame_size);
	__u64 outer = ruby_outer_frames(&ruby->offsets, frame, end);

	if (outer != frame)
		stack->gap = stack->depth;
	ruby_append_frames(stack, outer, end, ruby->offsets.frame_size);
	stack->is_in_extension = ruby_extension_has_gvl(read_memory, NULL, ruby, stack);
	stack->has_no_frames = !stack->depth;
	return (int)ruby_stack_size(stack);
}
