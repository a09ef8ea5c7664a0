/* Tells whether a thread that lacked a CPU was behind its own process or behind others. */
#pragma once

#include "state.h"

/* When the CPU last went from another process to a watched one. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} process_turns SEC(".maps");

/* Call before switch_in. Only the latest turn is known, which says little about a long stall. */
static __always_inline void explain_stall(struct thread_state *thread, bool begins_turn, __u64 now)
{
	__u64 runnable_at = thread->phase == PHASE_RUNNABLE ? thread->since : thread->woken_at;
	__u64 stalled_ns = runnable_at && thread->phase != PHASE_RUNNING
				   ? stall_in(elapsed(runnable_at, now))
				   : 0;
	const __u32 only = 0;
	__u64 *began_at =
		begins_turn || stalled_ns ? bpf_map_lookup_elem(&process_turns, &only) : NULL;

	if (!began_at)
		return;
	if (begins_turn)
		*began_at = now;
	if (stalled_ns > BRIEF_NS) {
		thread->times.stall_ns[STALL_TOO_LONG] += stalled_ns;
		return;
	}

	__u64 others_ns = elapsed(elapsed(*began_at, now), stalled_ns);

	thread->times.stall_ns[STALL_BEHIND_OTHERS] += others_ns;
	thread->times.stall_ns[STALL_BEHIND_OWN] += stalled_ns - others_ns;
}
