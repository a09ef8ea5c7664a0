/*
 * Finds the time for which a thread lacked a CPU only because its fellows woke when it did, or
 * because waitwho had that CPU.
 */
#pragma once

#include "core/own_cost.h"
#include "kernel_counters.h"

/* When the CPU last went to a watched process, from another or from idling. */
struct process_turn {
	__u64 began_at;
	__u64 follows_waitwho;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct process_turn);
} process_turns SEC(".maps");

/* Call before switch_in. A process that keeps a CPU for longer than BRIEF_NS is in no burst. */
static __always_inline void note_burst(struct watched_thread *thread, struct task_struct *leaving,
				       struct task_struct *coming, __u64 now)
{
	bool begins_turn = leaving->tgid != coming->tgid;
	__u64 runnable_at = thread->phase == PHASE_RUNNABLE ? thread->since : thread->woken_at;
	__u64 stalled_ns = runnable_at && thread->phase != PHASE_RUNNING
				   ? stall_in(elapsed(runnable_at, now))
				   : 0;
	const __u32 only = 0;
	struct process_turn *turn =
		begins_turn || stalled_ns ? bpf_map_lookup_elem(&process_turns, &only) : NULL;

	if (!turn)
		return;
	/* Whoever had the CPU last stands for all that had it during the stall. */
	if (begins_turn)
		*turn = (struct process_turn){now, is_own_task(leaving)};
	if (elapsed(turn->began_at, now) <= BRIEF_NS)
		thread->times.burst_ns +=
			turn->follows_waitwho || !stalled_ns
				? stalled_ns
				: elapsed(later(turn->began_at, runnable_at), now);
}
