/* Reads HotSpot while one of its threads is current. */
#pragma once

#include "core/saved_regs.h"
#include "core/state.h"
#include "runtimes/jvm_walk.h"

static __always_inline __u64 read_word(const void *unused, __u64 address)
{
	(void)unused;
	return read_user_word(address);
}

static __always_inline struct jvm_walk walk_of(const struct runtime_config *config)
{
	return (struct jvm_walk){read_word, NULL, (const struct jvm_config *)config->layout, NULL};
}

/* Not remembered: native code may detach its thread from the JVM, and attach it again. */
static __always_inline __u64 current_thread(struct jvm_walk walk)
{
	return read_user_word(thread_pointer(bpf_get_current_task_btf()) + walk.jvm->thread_slot);
}
