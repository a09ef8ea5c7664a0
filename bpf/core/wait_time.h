/* Adds a stretch of blocked time to the kernel counters. The switch and the sweep both do. */
#pragma once

#include "core/counters.h"
#include "core/lock_queue.h"
#include "core/spans.h"

/*
 * Blames a thread for a stretch in which it kept the GVL and did not run; `each` is one waiter's
 * part. They are counted at its end, since most arrive early. User space scales any excess away.
 */
static __always_inline void blame_idle_gvl(struct watched_thread *thread, __u64 gvl,
					   const struct blame_counter *each, __u32 epoch, __u64 now)
{
	__u64 waiters = count_waiters(thread->who.image, gvl);
	const struct counter_key key = {
		.cause = {.class = CAUSE_GVL, .address = gvl},
		.image = thread->who.image,
		.thread = thread->who.serial,
		.wait = thread->sampled_wait,
		.type = COUNTER_BLAME,
	};
	union kernel_counter *counter = waiters ? find_counter(&key, epoch) : NULL;

	if (counter) {
		log_span(thread, &key.cause, SPAN_HOLD, now - each->ns, now);
		counter->blame.ns += each->ns * waiters;
		counter->blame.stalled_ns += each->stalled_ns * waiters;
		counter->blame.blocked_ns += each->blocked_ns * waiters;
	}
}

/* Returns the kernel counter, for the caller to add to, or NULL if there is no room. */
static __always_inline struct wait_counter *count_wait(struct watched_thread *thread,
						       const struct wait_cause *cause, __u64 from,
						       __u64 now, __u32 epoch, __u16 bucket)
{
	const struct counter_key key = {
		.cause = *cause,
		.image = thread->who.image,
		.thread = thread->who.serial,
		.wait = thread->sampled_wait,
		.type = COUNTER_WAIT,
		.bucket = bucket,
	};
	__u64 woken_at = READ_ONCE(thread->woken_at);
	__u64 runnable_ns = woken_at ? elapsed(later(from, woken_at), now) : 0;
	union kernel_counter *counter = find_counter(&key, epoch);

	if (!counter) {
		thread->times.overflow_ns += elapsed(from, now);
		return NULL;
	}
	log_span(thread, &key.cause, SPAN_BLOCK, from, now);
	counter->wait.ns += elapsed(from, now);
	counter->wait.runnable_ns += runnable_ns;
	counter->wait.stalled_ns += stall_in(runnable_ns);
	counter->wait.longest_ns =
		later(counter->wait.longest_ns, elapsed(thread->wait_start, now));
	return &counter->wait;
}
