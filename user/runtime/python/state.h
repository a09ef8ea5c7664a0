/* What is kept of one Python process. The modules above vm, objects and codes share it. */
#pragma once

#include "runtime/python/attributes.h"
#include "runtime/python/codes.h"
#include "runtime/runtime.h"

struct python {
	const struct runtime_context *context;
	struct python_vm vm;
	struct python_codes *codes;
	struct python_modules modules;
	unsigned int sweeps;
	GHashTable *threads; /* struct python_thread by pthread, as of the latest sweep */
	struct python_census census;

	struct python_names *names;
	struct python_locks *locks;
	struct python_holders *holders;
	struct python_connections *connections;
	const char *greenlets; /* the library that has been seen to run them, or NULL */
	bool has_event_loop;
};

static inline uint64_t python_pthread(const struct python *python, const struct user_regs *regs)
{
	return regs->thread_pointer - python->vm.config.pthread_distance;
}

/* The thread's state, or 0. */
static inline remote_addr python_state_of(const struct python *python, uint64_t pthread)
{
	const struct python_thread *thread =
		g_hash_table_lookup(python->threads, NUMBER_KEY(pthread));

	return thread ? thread->state : 0;
}

/* 0 for a thread that the latest sweep did not find. */
static inline thread_id python_thread_id(const struct python *python, uint64_t pthread)
{
	for_each_value(const struct raw_thread_state, thread, python->context->threads)
		if (python_pthread(python, &thread->regs) == pthread)
			return thread->who.serial;
	return 0;
}

/* Never NULL; its depth is 0 for a thread with no Python frames. Free it with g_free. */
static inline struct python_raw_stack *python_stack_of(const struct python *python,
						       uint64_t pthread)
{
	struct python_raw_stack *stack = g_new(struct python_raw_stack, 1);

	python_copy_stack(&python->vm, python_state_of(python, pthread), stack);
	return stack;
}

/* NULL past the stack's end. */
static inline struct python_code *
python_code_in(const struct python *python, const struct python_raw_stack *stack, uint32_t index)
{
	return stack && index < python_kept_frames(stack)
		       ? python_code_at(python->codes, python_frame_at(stack, index)->code)
		       : NULL;
}

static inline const struct python_raw_stack *python_raw_stack(const struct thread_view *thread)
{
	return thread->runtime_size ? thread->runtime_copy : NULL;
}
