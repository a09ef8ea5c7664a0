/* Writes the table of waiters that may be requeued for the GVL. */
#include "core/gvl_requeues.h"
#include "core/hand_over.h"

__noinline int add_gvl_requeue(struct watched_thread *thread, __u64 gvl)
{
	if (!thread)
		return 0;

	const struct requeue_key key = key_of(thread, thread->runtime.handle);
	const struct gvl_requeue requeue = {
		.cause = thread->cause,
		.blocked_at = thread->blocked_at,
		.gvl = gvl,
		.lock_index = thread->queued ? thread->lock_index : LOCK_SLOTS,
		.gvl_index = LOCK_SLOTS,
	};

	thread->has_gvl_requeue = !bpf_map_update_elem(&gvl_requeues, &key, &requeue, BPF_ANY);
	if (!thread->has_gvl_requeue)
		__sync_fetch_and_add(&losses.gvl_requeues, 1);
	return 0;
}

static __always_inline void queue_for_gvl(struct gvl_requeue *requeue, __u32 image,
					  __u64 readied_at)
{
	__u64 claim = lock_claim(image, requeue->gvl);
	__u32 index = find_lock(claim);

	if (index >= LOCK_SLOTS)
		index = add_lock(claim, readied_at);
	if (index < LOCK_SLOTS &&
	    !(__sync_fetch_and_add(&lock_at(index)->queue, one_waiter_since(readied_at)) &
	      WAITER_MASK))
		lock_at(index)->blamed_at = readied_at;
	requeue->gvl_index = index;
	keep_order();
	WRITE_ONCE(requeue->readied_at, readied_at);
}

__noinline int note_readied(struct watched_thread *holder, struct requeue_search *search,
			    __u64 handle, int released_its_lock)
{
	if (!holder || !search)
		return 0;

	const struct requeue_key key = key_of(holder, handle);
	struct gvl_requeue *requeue = bpf_map_lookup_elem(&gvl_requeues, &key);

	if (!requeue || __sync_lock_test_and_set(&requeue->is_claimed, 1))
		return 0;
	if (released_its_lock && requeue->lock_index < LOCK_SLOTS)
		requeue->was_handed_over =
			hand_over(holder, &requeue->cause, requeue->lock_index, search->now);

	/* The waiting on a lock has been blamed up to now. */
	__u64 readied_at = search->now - (requeue->cause.address ? 0 : search->lateness_ns);

	if (handle != search->woken)
		queue_for_gvl(requeue, holder->who.image, later(readied_at, requeue->blocked_at));
	return 0;
}
