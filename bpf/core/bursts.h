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
} process_turns SEC(".maps") __weak;

/* Call at each switch-in. Returns the part of its stall that was so. */
static __always_inline __u64 time_in_burst(struct task_struct *leaving, struct task_struct *coming,
					   __u64 stalled_ns, __u64 now)
{
	bool begins_turn = leaving->tgid != coming->tgid;
	const __u32 only = 0;
	struct process_turn *turn =
		begins_turn || stalled_ns ? bpf_map_lookup_elem(&process_turns, &only) : NULL;

	if (!turn)
		return 0;
	/* Whoever had the CPU last stands for all that had it during the stall. */
	if (begins_turn)
		*turn = (struct process_turn){now, is_own_task(leaving)};

	__u64 turn_ns = elapsed(turn->began_at, now);

	/* A process that keeps a CPU for longer is in no burst. */
	if (turn_ns > BRIEF_NS)
		return 0;
	return turn->follows_waitwho || stalled_ns < turn_ns ? stalled_ns : turn_ns;
}
