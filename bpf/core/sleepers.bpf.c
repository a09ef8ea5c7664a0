/* Writes the table of sleepers. */
#include "core/sleepers.h"
#include "core/hand_over.h"

__noinline int add_sleeper(struct watched_thread *thread, __u64 gvl)
{
	if (!thread)
		return 0;

	const struct sleeper_key key = key_of(thread, thread->runtime.handle);
	const struct sleeper sleeper = {
		.cause = thread->cause,
		.blocked_at = thread->blocked_at,
		.gvl = gvl,
		.lock_index = thread->queued ? thread->lock_index : LOCK_SLOTS,
		.gvl_index = LOCK_SLOTS,
	};

	thread->is_sleeper = !bpf_map_update_elem(&sleepers, &key, &sleeper, BPF_ANY);
	if (!thread->is_sleeper)
		__sync_fetch_and_add(&losses.sleepers, 1);
	return 0;
}

static __always_inline void queue_for_gvl(struct sleeper *sleeper, __u32 image, __u64 readied_at)
{
	__u64 claim = lock_claim(image, sleeper->gvl);
	__u32 index = find_lock(claim);

	if (index >= LOCK_SLOTS)
		index = add_lock(claim, readied_at);
	if (index < LOCK_SLOTS &&
	    !(__sync_fetch_and_add(&lock_at(index)->queue, one_waiter_since(readied_at)) &
	      WAITER_MASK))
		lock_at(index)->blamed_at = readied_at;
	sleeper->gvl_index = index;
	keep_order();
	WRITE_ONCE(sleeper->readied_at, readied_at);
}

__noinline int note_readied(struct watched_thread *holder, struct sleeper_search *search,
			    __u64 handle, int released_its_lock)
{
	if (!holder || !search)
		return 0;

	const struct sleeper_key key = key_of(holder, handle);
	struct sleeper *sleeper = bpf_map_lookup_elem(&sleepers, &key);

	if (!sleeper || __sync_lock_test_and_set(&sleeper->is_claimed, 1))
		return 0;
	if (released_its_lock && sleeper->lock_index < LOCK_SLOTS)
		sleeper->was_handed_over =
			hand_over(holder, &sleeper->cause, sleeper->lock_index, search->now);

	/* The waiting on a lock has been blamed up to now. */
	__u64 readied_at = search->now - (sleeper->cause.address ? 0 : search->lateness_ns);

	if (handle != search->woken)
		queue_for_gvl(sleeper, holder->who.image, later(readied_at, sleeper->blocked_at));
	return 0;
}
