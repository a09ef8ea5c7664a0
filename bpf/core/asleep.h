/* Whether a task sleeps, and since when, where no switch has shown that. */
#pragma once

#include "core/kernel.h"

/* By the run queues' wall clock; 0 if unknown. */
static __always_inline __u64 end_of_last_run(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->sched_info) || !task->sched_info.last_arrival)
		return 0;
	return task->sched_info.last_arrival +
	       elapsed(task->se.prev_sum_exec_runtime, task->se.sum_exec_runtime);
}

/*
 * How long the task has been off its CPU, at least. Its last run is stamped by its run queue's own
 * clock, which stands still while that CPU is idle; this CPU's clock says by how much.
 */
static __always_inline __u64 time_off_cpu(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq))
		return 0;

	struct task_struct *self = bpf_get_current_task_btf();
	struct rq *queue = BPF_CORE_READ(task, se.cfs_rq, rq);
	__u64 clock = BPF_CORE_READ(self, se.cfs_rq, rq, clock);
	__u64 last_ran = task->se.exec_start;

	/* A move to another CPU clears the stamp. From Linux 6.12 a task may be moved asleep. */
	if (!last_ran)
		return elapsed(end_of_last_run(task) ?: clock, clock);
	return elapsed(last_ran, BPF_CORE_READ(queue, clock_task)) +
	       elapsed(BPF_CORE_READ(queue, clock), clock);
}

/* Read as a bit field, because its width differs between kernels. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline bool is_asleep(struct task_struct *task)
{
	return READ_ONCE(task->__state) != TASK_RUNNING && !is_on_cpu(task);
}

static __always_inline bool is_uninterruptible(struct task_struct *task)
{
	return (READ_ONCE(task->__state) & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) ==
	       TASK_UNINTERRUPTIBLE;
}
