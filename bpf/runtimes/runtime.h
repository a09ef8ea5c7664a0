/* The runtimes that have BPF code, and the things that it may do for the current thread. */
#pragma once

#include "core/sleepers.h"

struct runtime_view {
	struct wait_cause cause; /* in: the kernel's; out: the runtime's, if it knows better */
	__u64 held_gvl;		 /* out: the GVL's address, if the thread holds it */
	__u64 silent_gvl;	 /* out: the same, if it may queue for it without waking */
	__u64 futex_address;	 /* in: 0 unless the thread is blocking on a futex */
	__u32 is_blocking;	 /* in */
	__u8 has_silent_gvl;	 /* out: some thread of the process may queue without waking */
	__u8 is_new_wait;	 /* out: though its last block may have been on the same lock */
	__u8 keeps_place;	 /* out: if it wakes with no hand-over, it will block again */
	__u8 is_dull;		 /* out: its stack would say nothing */
};

enum hand_over_kind {
	NO_HAND_OVER,
	LOCK_HANDED_OVER,
	LOCK_OFFERED, /* the waiter's next block shows whether it got the lock */
};

int ruby_view_thread(struct runtime_config *config, struct runtime_thread *thread,
		     struct runtime_view *view);
int ruby_is_hand_over(struct runtime_config *config, struct runtime_thread *waker, __u64 lock);
/* Calls note_readied, if the thread has the GVL or is passing it on. Returns 1 if it looked. */
int ruby_find_readied(struct runtime_config *config, struct watched_thread *holder,
		      struct sleeper_search *search);
int ruby_copy_frames(struct runtime_config *config, struct runtime_thread *thread,
		     struct runtime_copy *out);
/* If the thread is collecting garbage, the runtime's reason for that; else 0. */
__u64 ruby_collecting(struct runtime_config *config, struct runtime_thread *thread);

int jvm_view_thread(struct runtime_config *config, struct runtime_thread *thread,
		    struct runtime_view *view);
int jvm_is_hand_over(struct runtime_config *config, struct runtime_thread *waker, __u64 lock);
#define jvm_find_readied(...) 0
#define jvm_collecting(...) 0
int jvm_copy_frames(struct runtime_config *config, struct runtime_thread *thread,
		    struct runtime_copy *out);

static __always_inline struct runtime_config *runtime_of(struct watched_thread *thread)
{
	__u32 changes = READ_ONCE(control.runtime_changes);

	if (!READS_RUNTIMES || thread->native_as_of == changes)
		return NULL;

	/* A copy: Linux 6.1 takes no key from memory that was passed to a global function. */
	const __u32 image = thread->who.image;
	struct runtime_config *config = bpf_map_lookup_elem(&runtimes, &image);

	if (!config)
		thread->native_as_of = changes;
	return config;
}

#define CALL_RUNTIME(function, config, ...)                                         \
	(!(config)			     ? 0                                    \
	 : (config)->runtime == RUNTIME_RUBY ? ruby_##function(config, __VA_ARGS__) \
					     : jvm_##function(config, __VA_ARGS__))
