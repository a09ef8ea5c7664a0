/*
 * Object.notify wakes nobody: it moves a waiter to the monitor's queue. So a thread that has woken
 * a monitor's waiters before looks at them whenever it is seen holding that monitor, and notes each
 * that is requeued. From then on, that waiter's block is a wait for the lock.
 */
#include "core/quiet.h"
#include "core/syscall_cause.h"
#include "core/wait_time.h"
#include "runtimes/ids.h"
#include "runtimes/jvm.h"
#include "runtimes/jvm_memory.h"

#define WAIT_SETS 512ULL
#define PLACES_PER_SET 8
#define PLACES (WAIT_SETS * PLACES_PER_SET)

/* A thread in Object.wait. */
struct monitor_requeue {
	__u64 ticket; /* the waiter and its wait; 0 if the place is free */
	__u64 claim;  /* of the monitor; set last */
	__u64 java_thread;
	/* The rest holds only if this is the ticket, since the place may change hands meanwhile. */
	__u64 noted_ticket;
	__u64 noted_at;
	struct wait_cause cause;
	__u32 holder;
};

static struct monitor_requeue monitor_requeues[PLACES];
/* When a notifier was last seen holding one of each set's monitors. */
static __u64 held_at[WAIT_SETS];

static __always_inline struct monitor_requeue *requeue_at(__u64 index)
{
	barrier_var(index);
	return &monitor_requeues[index % PLACES];
}

static __always_inline __u64 first_place(__u64 claim)
{
	return claim % WAIT_SETS * PLACES_PER_SET;
}

static __always_inline __u64 ticket_of(const struct watched_thread *thread)
{
	return (__u64)thread->who.serial << 32 | thread->wait;
}

/* NULL unless the thread is in Object.wait, and was seen to be queued. */
static __always_inline const struct monitor_requeue *
noted_requeue(const struct watched_thread *thread)
{
	__u64 place = READ_ONCE(thread->runtime.own.jvm.requeue_place);
	const struct monitor_requeue *requeue = requeue_at(place - 1);

	return place && READ_ONCE(requeue->noted_ticket) == ticket_of(thread) ? requeue : NULL;
}

static __always_inline __u64 *held_at_of(const struct watched_thread *thread, __u64 monitor)
{
	__u64 set = lock_claim(thread->who.image, monitor);

	barrier_var(set);
	return &held_at[set % WAIT_SETS];
}

static __always_inline void give_up_place(struct jvm_thread_state *notes)
{
	struct monitor_requeue *requeue = requeue_at(notes->requeue_place - 1);

	if (!notes->requeue_place)
		return;
	notes->requeue_place = 0;
	WRITE_ONCE(requeue->claim, 0);
	WRITE_ONCE(requeue->ticket, 0);
}

/* Now, or at its latest block. */
static __always_inline bool is_in_object_wait(const struct watched_thread *thread)
{
	return thread->runtime.own.jvm.awaited_monitor || thread->runtime.own.jvm.requeue_place;
}

/* Takes a new place. With no room, only a sweep will find that the thread was notified. */
__noinline int jvm_note_block(struct watched_thread *thread)
{
	if (!thread || !is_in_object_wait(thread))
		return 0;

	struct jvm_thread_state *notes = &thread->runtime.own.jvm;
	__u64 claim = lock_claim(thread->who.image, notes->awaited_monitor);

	give_up_place(notes);
	if (!notes->awaited_monitor)
		return 0;
#pragma nounroll
	for (__u64 i = 0; i < PLACES_PER_SET; i++) {
		struct monitor_requeue *requeue = requeue_at(first_place(claim) + i);

		if (READ_ONCE(requeue->ticket) ||
		    __sync_val_compare_and_swap(&requeue->ticket, 0, ticket_of(thread)))
			continue;
		WRITE_ONCE(requeue->java_thread, notes->thread);
		WRITE_ONCE(requeue->claim, claim);
		notes->requeue_place = first_place(claim) + i + 1;
		break;
	}
	return 0;
}

/* A monitor that has waiters names its owner outright. */
static __always_inline bool holds(struct jvm_walk walk, __u64 monitor)
{
	const struct jvm_offsets *offsets = &walk.jvm->offsets;
	__u64 owner = jvm_word(walk, monitor, offsets->monitor_owner);
	__u64 self = owner ? current_thread(walk) : 0;

	return self &&
	       owner == (offsets->thread_owner_id ? jvm_word(walk, self, offsets->thread_owner_id)
						  : self);
}

__noinline int note_if_requeued(struct runtime_config *config, struct watched_thread *holder,
				__u64 index, __u64 now)
{
	if (!config || !holder)
		return 0;

	struct jvm_walk walk = walk_of(config);
	struct monitor_requeue *requeue = requeue_at(index);
	__u64 monitor = holder->runtime.own.jvm.notified_monitor,
	      ticket = READ_ONCE(requeue->ticket);

	if (READ_ONCE(requeue->claim) != lock_claim(holder->who.image, monitor) ||
	    requeue->noted_ticket == ticket ||
	    !(jvm_thread_status(walk, READ_ONCE(requeue->java_thread)) & JVM_STATUS_BLOCKED))
		return 0;
	jvm_classify_monitor(walk, monitor, true, &requeue->cause);
	requeue->noted_at = now;
	requeue->holder = holder->who.serial;
	keep_order();
	WRITE_ONCE(requeue->noted_ticket, ticket);
	note_activity(holder, 0, true);
	return 0;
}

__noinline int jvm_find_requeued(struct runtime_config *config, struct watched_thread *holder,
				 __u64 now)
{
	if (!config || !holder)
		return 0;

	__u64 monitor = holder->runtime.own.jvm.notified_monitor;

	if (!monitor || !holds(walk_of(config), monitor))
		return 0;
	*held_at_of(holder, monitor) = now;
#pragma nounroll
	for (__u64 i = 0; i < PLACES_PER_SET; i++)
		note_if_requeued(config, holder,
				 first_place(lock_claim(holder->who.image, monitor)) + i, now);
	return 0;
}

static __always_inline void remember_notifier(const struct watched_thread *waiter)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct watched_thread *waker =
		current_syscall(saved_regs(task)) == __NR_futex ? watched(task) : NULL;
	const struct jvm_thread_state *notes = &waiter->runtime.own.jvm;

	if (!waker || waker->who.image != waiter->who.image ||
	    (waker->runtime.id && waker->runtime.id != RUNTIME_JVM))
		return;
	waker->runtime.id = RUNTIME_JVM;
	waker->runtime.own.jvm.notified_monitor = notes->awaited_monitor;
	/* Any large pool lacks places. That loses nothing unless a requeue could have been seen. */
	if (!notes->requeue_place &&
	    *held_at_of(waiter, notes->awaited_monitor) > waiter->blocked_at)
		__sync_fetch_and_add(&losses.lock_requeues, 1);
}

/* The queue takes the waiting since the latest hand-over. This is the part before. */
static __always_inline void blame_notifier(const struct watched_thread *waiter,
					   const struct monitor_requeue *requeue)
{
	const struct counter_key key = {
		.cause = requeue->cause,
		.image = waiter->who.image,
		.thread = requeue->holder,
		.type = COUNTER_BLAME,
		.bucket = 1, /* apart from the sum that the notifier itself writes */
	};
	__u64 earlier_ns = waiter->queued ? elapsed(requeue->noted_at, counted_until(waiter)) : 0;
	union kernel_counter *counter = earlier_ns ? find_counter(&key, control.epoch) : NULL;

	/* Two of the notifier's waiters may wake at once. */
	if (counter)
		__sync_fetch_and_add(&counter->blame.ns, earlier_ns);
}

__noinline int become_contender(struct watched_thread *waiter, __u64 now)
{
	const struct monitor_requeue *requeue = waiter ? noted_requeue(waiter) : NULL;

	if (!requeue)
		return 0;

	__u64 noted_at = requeue->noted_at, since = READ_ONCE(waiter->since);

	if (since < noted_at &&
	    __sync_val_compare_and_swap(&waiter->since, since, noted_at) == since)
		count_wait(waiter, &waiter->cause, since, noted_at, control.epoch, 0);
	/* In this order, so that a sweep never sees a lock with the age of the whole block. */
	waiter->wait_start = waiter->blocked_at = noted_at;
	keep_order();
	waiter->cause = requeue->cause;
	waiter->is_detour = false;
	waiter->keeps_place = true;
	waiter->lock_chain = (struct wait_chain){.address = requeue->cause.address,
						 .start = noted_at,
						 .running_ns = waiter->times.running_ns};
	waiter->carried_ns = elapsed(noted_at, now);
	join_queue(waiter, now);
	waiter->carried_ns = 0;
	blame_notifier(waiter, requeue);
	return 0;
}

__noinline int jvm_note_waking(struct watched_thread *waiter, __u64 now)
{
	if (!waiter || !is_in_object_wait(waiter))
		return 0;
	remember_notifier(waiter);
	become_contender(waiter, now);
	give_up_place(&waiter->runtime.own.jvm);
	return 0;
}

__noinline __u64 jvm_requeued_at(struct watched_thread *thread, struct wait_cause *cause)
{
	const struct monitor_requeue *requeue = thread ? noted_requeue(thread) : NULL;

	if (!requeue || !cause)
		return 0;
	*cause = requeue->cause;
	return requeue->noted_at;
}
