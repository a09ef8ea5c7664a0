/* What is kept of one Ruby process. ruby.c, waits.c and holders.c share it. */
#pragma once

#include "runtime/ruby/vm.h"
#include "runtime/runtime.h"

/* The collector gives an address to another lock, or after a reload to other code. */
#define SWEEPS_PER_LOCK_EXPIRY 30
#define SWEEPS_PER_NAME_EXPIRY 300

struct ruby {
	const struct runtime_context *context;
	struct ruby_vm vm;
	GHashTable *threads; /* from ruby_list_threads */
	struct ruby_stacks *stacks;
	GHashTable *classes; /* for ruby_list_descriptors */
	struct ruby_waits *waits;
	struct ruby_holders *holders;
	unsigned int sweeps;
	struct heap_walk *walk; /* NULL between two */
	bool lacks_threads;
	bool has_unsearched_threads; /* by BPF */
	bool has_read_heap;
};

static inline remote_addr ruby_thread_at(const struct ruby *ruby, const struct user_regs *regs)
{
	return GPOINTER_TO_SIZE(
		g_hash_table_lookup(ruby->threads, NUMBER_KEY(regs->thread_pointer)));
}

static inline const struct ruby_raw_stack *ruby_frames_of(const struct thread_view *thread)
{
	return thread->runtime_size ? thread->runtime_copy : NULL;
}

/* Returns 0 for a thread that the latest sweep or task poll did not find. */
static inline thread_id ruby_thread_id(const struct ruby *ruby, remote_addr thread)
{
	thread_id task =
		GPOINTER_TO_UINT(g_hash_table_lookup(ruby->context->tasks, NUMBER_KEY(thread)));

	if (task || !thread)
		return task;
	for_each_value(const struct raw_thread_state, raw_state, ruby->context->threads)
		if (ruby_thread_at(ruby, &raw_state->regs) == thread)
			return raw_state->who.serial;
	return 0;
}
