/*
 * What a thread did while it held a lock. Taking a free lock never reaches the kernel, so every
 * thread keeps a short history, which a hand-over compares with the time that the waiters waited.
 */
#pragma once

#include "core/state.h"

#define PER_MILLE 1000
#define MAX_MISSED_HOLDS 64

static __always_inline void forget_history(struct watched_thread *thread, __u64 now)
{
	thread->hold_mark = now;
	thread->cpu_delay = (struct delay){};
	thread->gvl_delay = (struct delay){};
	/* The block itself stays: it may explain the hold on an outer lock too. */
	thread->other_may_repeat = 0;
}

static __always_inline void note_delay(struct delay *delay, __u64 start, __u64 end)
{
	delay->earlier_ns += delay->end - delay->start;
	delay->start = start;
	delay->end = end;
}

/* Call as a block ends. A loop that polls with a timeout counts as one long block. */
static __always_inline void note_block(struct watched_thread *thread, __u64 now)
{
	const struct wait_cause *cause = &thread->cause;
	__u64 woken_at = thread->woken_at ?: now;

	if (cause->class == CAUSE_GVL) {
		note_delay(&thread->gvl_delay, thread->blocked_at, now);
		return;
	}
	thread->running_ns_at_block = thread->times.running_ns;
	if (thread->silent_wait != thread->wait)
		thread->silent_since = 0;
	if (stall_in(elapsed(woken_at, now)))
		note_delay(&thread->cpu_delay, woken_at, now);

	bool repeats = thread->other_may_repeat && cause->site == thread->other_cause.site &&
		       cause->syscall == thread->other_cause.syscall &&
		       cause->address == thread->other_cause.address;

	if (!repeats) {
		/* A brief block, as on a work queue's own mutex, must not hide the long one. */
		if (elapsed(thread->blocked_at, woken_at) < MIN_STALL_NS)
			return;
		thread->other_cause = *cause;
		thread->other_start = thread->blocked_at;
	}
	thread->other_end = now;
	thread->other_may_repeat = 1;
}

/* Thousandths of the time from `since` to `now` that were lost. Earlier stretches are prorated. */
static __always_inline __u64 delayed_share(const struct delay *delay, __u64 mark, __u64 since,
					   __u64 now)
{
	if (delay->end <= since || now <= since)
		return 0;

	__u64 lost_ns = elapsed(later(delay->start, since), delay->end);

	if (delay->start > since && delay->start > mark) {
		__u64 overlap =
			(delay->start - later(since, mark)) * PER_MILLE / (delay->start - mark);

		lost_ns += delay->earlier_ns / PER_MILLE * overlap;
	}

	__u64 share = lost_ns * PER_MILLE / (now - since);

	return share < PER_MILLE ? share : PER_MILLE;
}

static __always_inline bool was_mostly_blocked(const struct watched_thread *thread, __u64 lock,
					       __u64 since, __u64 now)
{
	return lock_slot(thread->other_cause.address) != lock_slot(lock) &&
	       2 * elapsed(later(thread->other_start, since), thread->other_end) >
		       elapsed(since, now);
}

/* An offered lock's waiter from before the attach, or from before it moved, is in no queue. */
static __always_inline enum hold_block block_in_hold(const struct watched_thread *thread,
						     __u64 lock, __u64 since, __u64 now)
{
	__u64 blocked_ns = elapsed(later(thread->other_start, since), thread->other_end);

	if (was_mostly_blocked(thread, lock, since, now))
		return HOLD_MOSTLY_BLOCKED;
	return thread->runtime.has_offered && !thread->other_cause.address &&
			       blocked_ns > elapsed(thread->other_end, now) &&
			       MAX_MISSED_HOLDS * blocked_ns > elapsed(since, now)
		       ? HOLD_ENDED_BLOCKED
		       : HOLD_NOT_BLOCKED;
}
