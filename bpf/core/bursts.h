/* Finds the time for which a thread lacked a CPU only because its fellows woke when it did. */
#pragma once

#include "core/state.h"
#include "kernel_counters.h"

/* When the CPU last went to a watched process, from another or from idling. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} process_turns SEC(".maps");

/* Call before switch_in. A process that keeps a CPU for longer than BRIEF_NS is in no burst. */
static __always_inline void note_burst(struct watched_thread *thread, bool begins_turn, __u64 now)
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
	else if (elapsed(*began_at, now) <= BRIEF_NS)
		thread->times.burst_ns += elapsed(later(*began_at, runnable_at), now);
}
