#include "runtimes/notices.h"
#include "core/syscall_cause.h"
#include "core/wait_time.h"
#include "runtimes/jvm_memory.h"

struct notice notices[NOTICES];
/* When a notifier was last seen holding one of each set's monitors. */
static __u64 held_at[WAIT_SETS];

static __always_inline __u64 *held_at_of(const struct watched_thread *thread, __u64 monitor)
{
	__u64 set = lock_claim(thread->who.image, monitor);

	barrier_var(set);
	return &held_at[set % WAIT_SETS];
}

static __always_inline void give_up_place(struct java_thread_notes *notes)
{
	struct notice *notice = notice_at(notes->notice - 1);

	if (!notes->notice)
		return;
	notes->notice = 0;
	WRITE_ONCE(notice->claim, 0);
	WRITE_ONCE(notice->ticket, 0);
}

/* With no room, only a sweep will find that the thread was notified. */
__noinline int await_notice(struct watched_thread *thread)
{
	if (!thread)
		return 0;

	struct java_thread_notes *notes = &thread->runtime.java;
	__u64 claim = lock_claim(thread->who.image, notes->awaited_monitor);

	give_up_place(notes);
	if (!notes->awaited_monitor)
		return 0;
#pragma nounroll
	for (__u64 i = 0; i < NOTICES_PER_SET; i++) {
		struct notice *notice = notice_at(first_notice(claim) + i);

		if (READ_ONCE(notice->ticket) ||
		    __sync_val_compare_and_swap(&notice->ticket, 0, ticket_of(thread)))
			continue;
		WRITE_ONCE(notice->java_thread, notes->thread);
		WRITE_ONCE(notice->claim, claim);
		notes->notice = first_notice(claim) + i + 1;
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

__noinline int give_notice(struct runtime_config *config, struct watched_thread *holder,
			   __u64 index, __u64 now)
{
	if (!config || !holder)
		return 0;

	struct jvm_walk walk = walk_of(config);
	struct notice *notice = notice_at(index);
	__u64 monitor = holder->runtime.java.notified_monitor, ticket = READ_ONCE(notice->ticket);

	if (READ_ONCE(notice->claim) != lock_claim(holder->who.image, monitor) ||
	    notice->noted_ticket == ticket ||
	    !(jvm_thread_status(walk, READ_ONCE(notice->java_thread)) & JVM_STATUS_BLOCKED))
		return 0;
	jvm_classify_monitor(walk, monitor, true, &notice->cause);
	notice->noted_at = now;
	notice->holder = holder->who.serial;
	keep_order();
	WRITE_ONCE(notice->noted_ticket, ticket);
	return 0;
}

__noinline int give_notices(struct runtime_config *config, struct watched_thread *holder, __u64 now)
{
	if (!config || !holder)
		return 0;

	__u64 monitor = holder->runtime.java.notified_monitor;

	if (!holds(walk_of(config), monitor))
		return 0;
	*held_at_of(holder, monitor) = now;
#pragma nounroll
	for (__u64 i = 0; i < NOTICES_PER_SET; i++)
		give_notice(config, holder,
			    first_notice(lock_claim(holder->who.image, monitor)) + i, now);
	return 0;
}

static __always_inline void remember_notifier(const struct watched_thread *waiter)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct watched_thread *waker =
		current_syscall(saved_regs(task)) == __NR_futex ? watched(task) : NULL;
	const struct java_thread_notes *notes = &waiter->runtime.java;

	if (!waker || waker->who.image != waiter->who.image)
		return;
	waker->runtime.java.notified_monitor = notes->awaited_monitor;
	/* Any large pool lacks places. That loses nothing unless a notice could have been given. */
	if (!notes->notice && *held_at_of(waiter, notes->awaited_monitor) > waiter->blocked_at)
		__sync_fetch_and_add(&losses.notices, 1);
}

/* The queue takes the waiting since the latest hand-over. This is the part before. */
static __always_inline void blame_notifier(const struct watched_thread *waiter,
					   const struct notice *notice)
{
	const struct counter_key key = {
		.cause = notice->cause,
		.image = waiter->who.image,
		.thread = notice->holder,
		.type = COUNTER_BLAME,
		.bucket = 1, /* apart from the sum that the notifier itself writes */
	};
	__u64 earlier_ns = waiter->queued ? elapsed(notice->noted_at, counted_until(waiter)) : 0;
	union kernel_counter *counter = earlier_ns ? find_counter(&key, control.epoch) : NULL;

	/* Two of the notifier's waiters may wake at once. */
	if (counter)
		__sync_fetch_and_add(&counter->blame.ns, earlier_ns);
}

__noinline int become_contender(struct watched_thread *waiter, __u64 now)
{
	const struct notice *notice = waiter ? given_notice(waiter) : NULL;

	if (!notice)
		return 0;

	__u64 noted_at = notice->noted_at, since = READ_ONCE(waiter->since);

	if (since < noted_at &&
	    __sync_val_compare_and_swap(&waiter->since, since, noted_at) == since)
		count_wait(waiter, &waiter->cause, since, noted_at, control.epoch, 0);
	/* In this order, so that a sweep never sees a lock with the age of the whole block. */
	waiter->wait_start = waiter->blocked_at = noted_at;
	keep_order();
	waiter->cause = notice->cause;
	waiter->is_detour = false;
	waiter->keeps_place = true;
	waiter->lock_chain = (struct wait_chain){.address = notice->cause.address,
						 .start = noted_at,
						 .running_ns = waiter->times.running_ns};
	waiter->carried_ns = elapsed(noted_at, now);
	join_queue(waiter, now);
	waiter->carried_ns = 0;
	blame_notifier(waiter, notice);
	return 0;
}

__noinline int take_notice(struct watched_thread *waiter, __u64 now)
{
	if (!waiter)
		return 0;
	remember_notifier(waiter);
	become_contender(waiter, now);
	give_up_place(&waiter->runtime.java);
	return 0;
}
