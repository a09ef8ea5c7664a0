/*
 * Who is blamed for the waiting on a lock. At each hand-over the thread that lets go takes all the
 * waiting since the last one, so a convoy's time lands on its slow holder and not on the waiters
 * that pass the lock along. One word per lock holds the sum, because tracing programs cannot lock.
 */
#pragma once

#include "core/state.h"
#include "kernel_counters.h"

#define WAITER_BITS 16
#define WAITER_MASK ((1ULL << WAITER_BITS) - 1)
/* Short of the mask by more than the CPUs that can join at once. */
#define MAX_WAITERS 60000
/* In 64 ns units, the 48 bits wrap after 208 days of waiting between two hand-overs. */
#define TIME_SHIFT 6
#define CAS_ATTEMPTS 4
#define LOCK_SLOTS 32768
#define LOCK_PROBES 8
#define LOCK_KEPT_NS 1000000000

static __always_inline __u64 one_waiter_since(__u64 time)
{
	return (time >> TIME_SHIFT << WAITER_BITS) + 1;
}

extern struct lock_state lock_states[LOCK_SLOTS];

static __always_inline struct lock_state *lock_at(__u64 index)
{
	barrier_var(index);
	return &lock_states[index % LOCK_SLOTS];
}

static __always_inline __u64 lock_claim(__u32 image, __u64 address)
{
	return mix(mix(0, lock_slot(address)), image) | 1ULL << 63;
}

/* Returns LOCK_SLOTS if the lock has no entry. */
static __always_inline __u32 find_lock(__u64 claim)
{
#pragma nounroll
	for (__u64 probe = 0; probe < LOCK_PROBES; probe++)
		if (READ_ONCE(lock_at(claim + probe)->claim) == claim)
			return (claim + probe) % LOCK_SLOTS;
	return LOCK_SLOTS;
}

/* Takes over the entry of a lock that nobody has waited for lately. */
static __always_inline __u32 add_lock(__u64 claim, __u64 now)
{
#pragma nounroll
	for (__u64 probe = 0; probe < LOCK_PROBES; probe++) {
		struct lock_state *lock = lock_at(claim + probe);
		__u64 old = READ_ONCE(lock->claim);

		if (old != claim && ((READ_ONCE(lock->queue) & WAITER_MASK) ||
				     elapsed(lock->blamed_at, now) < LOCK_KEPT_NS))
			continue;

		__u64 seen = __sync_val_compare_and_swap(&lock->claim, old, claim);

		if (seen == old && old != claim)
			lock->brief_credit_ns = 0;
		/* Another of its waiters may have got there first. */
		if (seen == old || seen == claim)
			return (claim + probe) % LOCK_SLOTS;
	}
	__sync_fetch_and_add(&losses.locks, 1);
	return LOCK_SLOTS;
}

static __always_inline __u32 count_waiters(__u32 image, __u64 address)
{
	__u32 index = find_lock(lock_claim(image, address));

	return index < LOCK_SLOTS ? READ_ONCE(lock_at(index)->queue) & WAITER_MASK : 0;
}

/* Returns true if no wait was seen on the lock lately. With no room, nobody gets the blame. */
static __always_inline bool join_queue(struct watched_thread *thread, __u64 now)
{
	__u64 claim = lock_claim(thread->who.image, thread->cause.address);
	__u32 index = find_lock(claim);
	bool is_new = index >= LOCK_SLOTS;

	if (is_new)
		index = add_lock(claim, now);
	if (index >= LOCK_SLOTS)
		return false;

	struct lock_state *lock = lock_at(index);

	if ((READ_ONCE(lock->queue) & WAITER_MASK) >= MAX_WAITERS) {
		__sync_fetch_and_add(&losses.locks, 1);
		return false;
	}

	__u64 since = thread->carried_ns ? later(now - thread->carried_ns, lock->blamed_at) : now;

	if (!(__sync_fetch_and_add(&lock->queue, one_waiter_since(since)) & WAITER_MASK))
		lock->blamed_at = since;
	thread->lock_index = index;
	WRITE_ONCE(thread->queued, 1);
	return is_new;
}

/* For a thread that is in a queue. */
static __always_inline __u64 counted_until(const struct watched_thread *thread)
{
	return later(thread->blocked_at - thread->carried_ns,
		     lock_at(thread->lock_index)->blamed_at);
}

/* Leaves with no hand-over. Returns the time that nobody was blamed for. */
static __always_inline __u64 leave_queue(struct watched_thread *thread, __u64 now)
{
	struct lock_state *lock = lock_at(thread->lock_index);
	__u64 since = counted_until(thread);

	thread->queued = 0;
	if (READ_ONCE(lock->queue) & WAITER_MASK)
		__sync_fetch_and_add(&lock->queue, -one_waiter_since(since));
	return elapsed(since, now);
}

struct hand_over {
	__u64 waited_ns; /* by all waiters together */
	__u64 since;
	__u64 waiters;
};

/* Takes one waiter out of the queue, and all the unblamed waiting with it. */
static __always_inline bool settle_queue(__u32 lock_index, __u64 now, struct hand_over *out)
{
	struct lock_state *lock = lock_at(lock_index);

	for (int attempt = 0; attempt < CAS_ATTEMPTS; attempt++) {
		__u64 queue = READ_ONCE(lock->queue);
		__u64 waiters = queue & WAITER_MASK;
		__u64 one = one_waiter_since(now);

		if (!waiters)
			break;
		out->since = lock->blamed_at;
		if (__sync_val_compare_and_swap(&lock->queue, queue, (waiters - 1) * one) != queue)
			continue;
		lock->blamed_at = now;

		__s64 scaled = (__s64)(waiters * one - queue);
		__u64 waited = scaled > 0 ? (__u64)scaled >> (WAITER_BITS - TIME_SHIFT) : 0;
		__u64 most = waiters * elapsed(out->since, now);

		/* A race between a timeout and a hand-over can leave a remainder in the word. */
		out->waited_ns = waited < most ? waited : most;
		out->waiters = waiters;
		return true;
	}
	return false;
}
