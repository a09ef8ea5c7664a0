/* What the programs cost, for the daemon's budget, and who waitwho is, for its targets' stalls. */
#pragma once

#include "core/state.h"

/* The kernel's own timing would take two more readings of the clock at every run. */
#define TIMED_RUN_ODDS 64
/* Measured in a virtual machine: the way in to a program, and all that a fast switch takes. */
#define ENTRY_NS 150
#define FAST_SWITCH_NS 400

/* Call at the end of a run that read the clock at its start. */
static __always_inline void count_run(__u64 began_at)
{
	if (!(mix(2, began_at) >> 32 & (TIMED_RUN_ODDS - 1)))
		__sync_fetch_and_add(&control.run_ns,
				     TIMED_RUN_ODDS * (bpf_ktime_get_ns() - began_at + ENTRY_NS));
}

/* For the sweep. The fast path counts nothing, so the kernel's count stands in. */
static __always_inline void count_fast_runs(const struct task_struct *task,
					    struct watched_thread *thread)
{
	__u32 switches = task->nvcsw + task->nivcsw;
	__u32 all = switches - thread->counted_switches, slow = thread->slow_switches;

	if (thread->counted_switches && thread->storm_tid)
		__sync_fetch_and_add(&control.run_ns, elapsed(slow, all) * FAST_SWITCH_NS);
	thread->counted_switches = switches;
	thread->slow_switches = 0;
}

/* Its children read DWARF and hold probes. The one that is a profile's command is watched. */
static __always_inline bool is_own_task(struct task_struct *task)
{
	return task->tgid && (task->tgid == control.own_tgid ||
			      (!task->bpf_storage && task->real_parent->tgid == control.own_tgid));
}
