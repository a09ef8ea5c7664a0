#pragma once

#include "core/state.h"

int switch_in(struct watched_thread *thread, __u64 now);

/*
 * For the current thread. A kernel may skip a program, and a sweep may adopt a thread as it wakes,
 * so a switch-in can go unseen. The CPU time used since the switch-out tells when it was.
 */
static __always_inline void make_up_switch_in(const struct task_struct *task,
					      struct watched_thread *thread, __u64 now)
{
	if (thread->phase == PHASE_RUNNING)
		return;

	__u64 ran_ns = elapsed(thread->cpu_time_at_switch_out, task->se.sum_exec_runtime);

	switch_in(thread, later(READ_ONCE(thread->since), elapsed(ran_ns, now)));
}
