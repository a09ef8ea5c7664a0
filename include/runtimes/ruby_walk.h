/*
 * The walks through CRuby's structures that both sides of the kernel boundary make: BPF for the
 * current thread, and user space for one that blocked before the attach. One copy keeps them equal.
 */
#pragma once

#include "runtimes/ruby_abi.h"

/* BPF cannot call through a pointer, so these must be inlined. */
#define RUBY_WALK static inline __attribute__((always_inline))

/* BPF looks as a thread blocks, when it has only just joined a condition variable's waiters. */
#ifdef __bpf__
#define RUBY_MAX_LATER_WAITERS 2
#else
#define RUBY_MAX_LATER_WAITERS 1024
#endif

/* BPF looks for the current thread among this many of the newest. */
#define RUBY_SEARCHED_THREADS 1024

/* Returns 0 on success. */
typedef long (*ruby_reader)(void *source, void *out, __u32 size, __u64 address);

RUBY_WALK __u64 ruby_read_word(ruby_reader read, void *source, __u64 address)
{
	__u64 word;

	return read(source, &word, sizeof(word), address) ? 0 : word;
}

RUBY_WALK __u64 ruby_root_of(ruby_reader read, void *source, const struct ruby_config *ruby,
			     __u64 thread)
{
	return thread && ruby->offsets.thread_root
		       ? ruby_read_word(read, source, thread + ruby->offsets.thread_root)
		       : ruby->main_root;
}

/* The main one is the first. Returns 0 after the last. */
RUBY_WALK __u64 ruby_next_root(ruby_reader read, void *source, const struct ruby_config *ruby,
			       __u64 root)
{
	__u64 node = ruby->roots ? ruby_read_word(read, source, root + ruby->root_node) : 0;

	return node && node != ruby->roots ? node - ruby->root_node : 0;
}

/* Then its threads are tasks: from 3.3 in any further Ractor, and under RUBY_MN_THREADS. */
RUBY_WALK int ruby_shares_threads(ruby_reader read, void *source, const struct ruby_config *ruby,
				  __u64 root)
{
	return ruby->offsets.root_shares_threads &&
	       (__u8)ruby_read_word(read, source, root + ruby->offsets.root_shares_threads);
}

/* What names a GVL. Not its start, which is a pthread mutex and has that one's waits. */
RUBY_WALK __u64 ruby_gvl(const struct ruby_config *ruby, __u64 root)
{
	return root + ruby->offsets.root_gvl_owner;
}

RUBY_WALK __u64 ruby_gvl_holder(ruby_reader read, void *source, const struct ruby_config *ruby,
				__u64 root)
{
	const struct ruby_offsets *offsets = &ruby->offsets;
	__u64 owner = ruby_read_word(read, source, root + offsets->root_gvl_owner);

	if (!offsets->root_gvl_taken)
		return owner;

	/* 2.5 names the heir only after that has the GVL, by when the last owner may be asleep. */
	__u64 status =
		ruby_read_word(read, source, owner + offsets->thread_status) & RUBY_STATUS_MASK;
	int is_asleep = status != RUBY_STATUS_RUNNABLE && status != RUBY_STATUS_KILLED;

	return !is_asleep && ruby_read_word(read, source, root + offsets->root_gvl_taken) ? owner
											  : 0;
}

RUBY_WALK int ruby_holds_gvl(ruby_reader read, void *source, const struct ruby_config *ruby,
			     __u64 thread)
{
	return thread && ruby_gvl_holder(read, source, ruby,
					 ruby_root_of(read, source, ruby, thread)) == thread;
}

/* From 3.3 a waiter is not woken, but moved to the GVL's queue, and woken when its turn comes. */
RUBY_WALK int ruby_readies_silently(const struct ruby_config *ruby)
{
	return ruby->offsets.root_gvl_queue_length != 0;
}

/* That of the native thread which runs it, or 0. */
RUBY_WALK __u64 ruby_thread_pointer(ruby_reader read, void *source, const struct ruby_config *ruby,
				    __u64 thread)
{
	const struct ruby_offsets *offsets = &ruby->offsets;
	__u64 native = offsets->thread_native
			       ? ruby_read_word(read, source, thread + offsets->thread_native)
			       : thread;
	__u64 pthread = ruby_read_word(read, source, native + offsets->native_pthread);

	return pthread ? pthread + ruby->pthread_distance : 0;
}

/* The outermost frame is a dummy, and is left out. */
RUBY_WALK __u64 ruby_frames_end(const struct ruby_context *context,
				const struct ruby_offsets *offsets)
{
	return context->stack + context->stack_words * 8 - offsets->frame_size;
}

/* Where a walk goes on after its inner frames: at `frame`, or past the middle of a deep stack. */
RUBY_WALK __u64 ruby_outer_frames(const struct ruby_offsets *offsets, __u64 frame, __u64 end)
{
	__u64 outer = end - (__u64)RUBY_OUTER_FRAMES * offsets->frame_size;

	return frame < outer && outer < end ? outer : frame;
}

/* Sets all but the frames. */
RUBY_WALK void ruby_start_stack(ruby_reader read, void *source, const struct ruby_config *ruby,
				__u64 thread, struct ruby_raw_stack *out)
{
	__u64 link = thread + ruby->offsets.thread_keeping_mutexes;

	out->is_in_extension = 0;
	out->thread = thread;
	out->depth = 0;
	out->during_gc = ruby_read_word(read, source, ruby->gc_flags) & RUBY_DURING_GC &&
			 ruby_holds_gvl(read, source, ruby, thread);
	out->gap = 0;
	for (int i = 0; i < RUBY_MUTEXES_NOTED; i++) {
		out->kept[i] = link ? ruby_read_word(read, source, link) : 0;
		link = out->kept[i] ? out->kept[i] + ruby->offsets.mutex_next : 0;
	}
}

/* Native frames are worth their cost only where a C extension keeps the GVL. */
RUBY_WALK int ruby_extension_has_gvl(ruby_reader read, void *source, const struct ruby_config *ruby,
				     const struct ruby_raw_stack *stack)
{
	if (!stack->depth || stack->frames[0].iseq ||
	    !ruby_holds_gvl(read, source, ruby, stack->thread))
		return 0;

	__u64 definition = ruby_read_word(
		read, source, stack->frames[0].method + ruby->offsets.method_definition);
	__u64 function = ruby_read_word(read, source, definition + ruby->offsets.definition_code);

	return function && function - ruby->code_start >= ruby->code_size;
}

RUBY_WALK __u32 ruby_stack_size(const struct ruby_raw_stack *stack)
{
	return __builtin_offsetof(struct ruby_raw_stack, frames) +
	       stack->depth * sizeof(stack->frames[0]);
}

/* A method that uses $~ or $_ has them in its slot, in an object that lasts only for the call. */
RUBY_WALK __u64 ruby_method_in(ruby_reader read, void *source, __u64 slot)
{
	struct {
		__u64 flags;
		__u64 method;
	} object;

	if (read(source, &object, sizeof(object), slot) ||
	    (object.flags & RUBY_INTERNAL_TYPE_MASK) != RUBY_SPECIAL_VARIABLES)
		return slot;
	return object.method;
}

/* Returns 0 for a control frame that a backtrace leaves out, or that cannot be read. */
RUBY_WALK int ruby_read_frame(ruby_reader read, void *source, __u64 address,
			      struct ruby_raw_frame *out)
{
	struct ruby_control_frame frame;
	struct ruby_env env;

	if (read(source, &frame, sizeof(frame), address) ||
	    read(source, &env, sizeof(env), RUBY_ENV_START(frame.env)))
		return 0;
	if (env.flags & RUBY_FRAME_IS_C) {
		if ((env.flags & RUBY_FRAME_MAGIC_MASK) != RUBY_FRAME_MAGIC_CFUNC)
			return 0;
		frame.iseq = 0;
		frame.pc = 0;
	} else if (!frame.pc) {
		return 0;
	}
	for (int i = 0; i < RUBY_MAX_BLOCK_DEPTH && !(env.flags & RUBY_ENV_OF_METHOD); i++)
		if (read(source, &env, sizeof(env), RUBY_ENV_START(env.outer)))
			break;
	out->pc = frame.pc;
	out->iseq = frame.iseq;
	out->self = frame.self;
	out->method = env.flags & RUBY_ENV_OF_METHOD ? ruby_method_in(read, source, env.method) : 0;
	return 1;
}

/*
 * musl's waiters on a condition variable each sleep on a word in their own stack. They form a list,
 * and the condition variable points to the latest.
 */
RUBY_WALK int ruby_musl_waits_in_gvl(ruby_reader read, void *source, const struct ruby_config *ruby,
				     __u64 root, __u64 futex)
{
	enum {
		WAITER_FUTEX = 20,
		CONDITION_LATEST = 8
	};
	__u64 waiter = futex - WAITER_FUTEX;

	for (int i = 0; i < RUBY_MAX_LATER_WAITERS; i++) {
		__u64 next = ruby_read_word(read, source, waiter);

		if (!next)
			break;
		waiter = next;
	}
	for (int i = 0; i < RUBY_GVL_CONDITIONS; i++) {
		__u64 condition = ruby->offsets.root_gvl_conditions[i];

		if (condition &&
		    ruby_read_word(read, source, root + condition + CONDITION_LATEST) == waiter)
			return 1;
	}
	return 0;
}

/* The queue's node is shared with the list of threads to interrupt, which have `unblock` set. */
RUBY_WALK int ruby_is_queued(ruby_reader read, void *source, const struct ruby_offsets *offsets,
			     __u64 thread)
{
	__u64 node = thread + offsets->thread_queue_node;
	__u64 next = offsets->thread_queue_node ? ruby_read_word(read, source, node) : 0;

	return next && next != node &&
	       !ruby_read_word(read, source, thread + offsets->thread_unblock);
}

RUBY_WALK int ruby_waits_for_gvl(ruby_reader read, void *source, const struct ruby_config *ruby,
				 __u64 root, __u64 thread, __u64 futex)
{
	return futex - (root + ruby->offsets.root_gvl) < ruby->offsets.gvl_size ||
	       (thread && ruby_is_queued(read, source, &ruby->offsets, thread)) ||
	       (ruby->is_musl && ruby_musl_waits_in_gvl(read, source, ruby, root, futex));
}

/* Ruby's own sleeps give up the GVL without entering a blocking region. Other code cannot. */
RUBY_WALK int ruby_is_in_c_code(ruby_reader read, void *source, const struct ruby_config *ruby,
				__u64 thread)
{
	return ruby_read_word(read, source, thread + ruby->offsets.thread_blocking_region) ||
	       ruby_holds_gvl(read, source, ruby, thread);
}

/* The method entry of the innermost frame. */
RUBY_WALK __u64 ruby_blocking_method(ruby_reader read, void *source, const struct ruby_config *ruby,
				     __u64 thread)
{
	__u64 context = ruby_read_word(read, source, thread + ruby->offsets.thread_ec);
	__u64 frame = ruby_read_word(read, source,
				     context + __builtin_offsetof(struct ruby_context, frame));
	__u64 env = ruby_read_word(read, source,
				   frame + __builtin_offsetof(struct ruby_control_frame, env));

	return ruby_method_in(read, source, ruby_read_word(read, source, RUBY_ENV_START(env)));
}

/*
 * Replaces the kernel's `cause` with Ruby's, and returns 1, if the wait is Ruby's.
 * `thread` is 0 for one that Ruby does not list, and `futex` is 0 outside a futex call.
 */
RUBY_WALK int ruby_classify(ruby_reader read, void *source, const struct ruby_config *ruby,
			    __u64 root, __u64 thread, __u64 futex, struct wait_cause *cause)
{
	const struct ruby_offsets *offsets = &ruby->offsets;
	struct wait_cause refined = {};

	if (futex && ruby_waits_for_gvl(read, source, ruby, root, thread, futex)) {
		refined.class = CAUSE_GVL;
		refined.address = ruby_gvl(ruby, root);
		*cause = refined;
		return 1;
	}
	if (!thread || (cause->class != CAUSE_SYSCALL && cause->class != CAUSE_FUTEX))
		return 0;
	/* A C extension's own lock. */
	if (cause->address && cause->address - thread >= offsets->thread_size &&
	    ruby_is_in_c_code(read, source, ruby, thread))
		return 0;
	refined.address = ruby_read_word(read, source, thread + offsets->thread_locking_mutex);
	refined.class = refined.address ? CAUSE_RUNTIME_LOCK : CAUSE_RUNTIME_CALL;
	if (!refined.address) {
		refined.syscall = cause->syscall;
		refined.flags = cause->flags & CAUSE_TIMED;
		refined.site = ruby_blocking_method(read, source, ruby, thread);
	}
	*cause = refined;
	return 1;
}
