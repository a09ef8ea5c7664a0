/*
 * Object.notify wakes nobody: it moves a waiter to the monitor's queue. So a thread that has woken
 * a monitor's waiters before looks at them whenever it is seen holding that monitor, and leaves a
 * notice for each that is queued. From then on, that waiter's block is a wait for the lock.
 */
#pragma once

#include "core/lock_queue.h"

#define WAIT_SETS 512ULL
#define NOTICES_PER_SET 8
#define NOTICES (WAIT_SETS * NOTICES_PER_SET)

extern struct notice notices[NOTICES];

static __always_inline struct notice *notice_at(__u64 index)
{
	barrier_var(index);
	return &notices[index % NOTICES];
}

static __always_inline __u64 first_notice(__u64 claim)
{
	return claim % WAIT_SETS * NOTICES_PER_SET;
}

static __always_inline __u64 ticket_of(const struct watched_thread *thread)
{
	return (__u64)thread->who.serial << 32 | thread->wait;
}

/* NULL unless the thread is in Object.wait, and was seen to be queued. */
static __always_inline const struct notice *given_notice(const struct watched_thread *thread)
{
	__u64 place = READ_ONCE(thread->runtime.java.notice);
	const struct notice *notice = notice_at(place - 1);

	return place && READ_ONCE(notice->noted_ticket) == ticket_of(thread) ? notice : NULL;
}

/* As a thread blocks: gives up its place, and takes one if it is in Object.wait. */
int await_notice(struct watched_thread *thread);
/* For the current thread. */
int give_notices(struct runtime_config *config, struct watched_thread *holder, __u64 now);
/* As the current thread wakes `waiter`: may turn its block into a wait for the lock. */
int take_notice(struct watched_thread *waiter, __u64 now);
