/* Tells the daemon which of the processes that it has backed off from are worth a look. */
#pragma once

#include "core/state.h"

/* NULL unless its process is backed off. */
static __always_inline struct quiet_process *quiet_process_of(__u32 image)
{
	__u64 set = image % QUIET_SETS, place = 0;

	barrier_var(set);
	if (set >= QUIET_SETS)
		return NULL;
#pragma unroll
	for (__u64 i = 1; i < QUIET_SET_SIZE; i++)
		place += i * one_if_equal(control.quiet[set][i].image, image);
	barrier_var(place);

	struct quiet_process *quiet = &control.quiet[set][place % QUIET_SET_SIZE];

	return quiet->image == image ? quiet : NULL;
}

/* `busy_ns` is time in which the thread ran, or wanted to. */
static __always_inline void note_activity(const struct watched_thread *thread, __u64 busy_ns,
					  bool has_lock_wait)
{
	struct quiet_process *quiet = quiet_process_of(thread->who.image);

	if (!quiet)
		return;
	__sync_fetch_and_add(&quiet->busy_ns, busy_ns);
	if (has_lock_wait)
		quiet->has_lock_wait = true;
}
