/*
 * What the programs ask of a runtime's BPF code. Each runtime has every hook below, as NAME_hook,
 * and defines those that it does not need as 0. runtimes/dispatch.h calls them.
 *
 * For the current thread, through CALL_RUNTIME, with its process's config first:
 *   view_thread(thread, view)         as it leaves its CPU, and at each tick
 *   sign_gvl_wait(thread, futex, out) sets `gvl`, and any witness that proves a wait for it; in a
 *                                     storm, the switches that match a signature reach no hook
 *   is_hand_over(waker, lock)         an enum hand_over_kind, as it wakes a waiter of that lock
 *   copy_frames(thread, out)          returns the number of bytes written
 *   collecting(thread)                the runtime's reason, if it is collecting garbage; else 0
 *   find_readied(holder, search)      calls note_readied, if the thread has the GVL or is passing
 *                                     it on; returns 1 if it looked
 *   find_requeued(holder, now)        notes the waiters that it has moved to a lock's queue
 *
 * For a waiter that may be moved so while it sleeps, through CALL_THREAD_RUNTIME:
 *   note_block(thread)                as it blocks
 *   note_waking(waiter, now)          as the current thread wakes it; may change its cause
 *   is_followed(thread)               true if `requeued_at` may change before it runs again
 *   requeued_at(thread, cause)        when it was moved, or 0; sets what it waits for since
 */
#pragma once

#include "core/gvl_requeues.h"

struct runtime_view {
	struct wait_cause cause; /* in: the kernel's; out: the runtime's, if it knows better */
	__u64 held_gvl;		 /* out: the GVL's address, if the thread holds it */
	__u64 silent_gvl;	 /* out: the same, if it may queue for it without waking */
	__u64 futex_address;	 /* in: 0 unless the thread is blocking on a futex */
	__u8 is_blocking;	 /* in */
	__u8 has_silent_gvl;	 /* out: some thread of the process may queue without waking */
	__u8 is_new_wait;	 /* out: though its last block may have been on the same lock */
	__u8 keeps_place;	 /* out: if it wakes with no hand-over, it will block again */
	__u8 is_dull;		 /* out: its stack would say nothing */
	__u8 needs_each_switch;	 /* out: a storm may hide none from the hooks */
};

enum hand_over_kind {
	NO_HAND_OVER,
	LOCK_HANDED_OVER,
	LOCK_OFFERED, /* the waiter's next block shows whether it got the lock */
};

int copy_runtime_config(struct watched_thread *thread);

/* For the current thread. NULL in a native process. */
static __always_inline struct runtime_config *runtime_of(struct watched_thread *thread)
{
	if (thread->config_as_of != READ_ONCE(control.runtime_changes))
		copy_runtime_config(thread);

	struct runtime_config *config = thread->config.runtime ? &thread->config : NULL;

	/* So that callers test the pointer itself, as Linux 6.1 needs. */
	barrier_var(config);
	return config;
}
