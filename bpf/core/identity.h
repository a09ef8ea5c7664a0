/* Names threads and processes, in waitwho's pid namespace. */
#pragma once

#include "core/state.h"

/* Learned by the first sweep, which runs in waitwho itself before anything is watched. */
__u64 own_namespace __weak;
__u32 own_level __weak;
__u32 last_serial __weak;

static __always_inline __u32 next_serial(void)
{
	return __sync_fetch_and_add(&last_serial, 1) + 1;
}

static __always_inline struct upid *pid_at_level(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

/* Gives 0 for a task that waitwho cannot see. */
static __always_inline __u32 visible_tid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number = pid_at_level(pid, own_level);

	if (BPF_CORE_READ(pid, level) < own_level ||
	    (__u64)BPF_CORE_READ(number, ns) != own_namespace)
		return 0;
	return BPF_CORE_READ(number, nr);
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
	return visible_tid(BPF_CORE_READ(task, group_leader));
}

static __always_inline __u64 process_start(struct task_struct *task)
{
	return BPF_CORE_READ(task, group_leader, start_boottime);
}

static __always_inline void read_identity(struct task_struct *task, __u32 image,
					  struct thread_identity *who)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *innermost = pid_at_level(pid, BPF_CORE_READ(pid, level));

	who->image = image;
	who->pid = visible_pid(task);
	who->tid = visible_tid(task);
	who->inner_tid = BPF_CORE_READ(innermost, nr);
}

/* The image of the task's process, or 0 if that is no target. */
static __always_inline __u32 known_image(struct task_struct *task)
{
	const __u32 tgid = BPF_CORE_READ(task, tgid);
	struct watched_process *process = bpf_map_lookup_elem(&processes, &tgid);

	return process && process->start == process_start(task) ? process->image : 0;
}

/* Returns the process's new image, or 0 if the table is full. */
static __always_inline __u32 register_process(struct task_struct *task)
{
	const __u32 tgid = task->tgid;
	const struct watched_process process = {.start = process_start(task),
						.image = next_serial()};

	if (bpf_map_update_elem(&processes, &tgid, &process, BPF_ANY)) {
		__sync_fetch_and_add(&losses.threads, 1);
		return 0;
	}
	return process.image;
}

/* The caller makes the state ready by giving it a serial. */
static __always_inline struct watched_thread *create_thread(struct task_struct *task, __u32 image,
							    __u64 now)
{
	struct watched_thread *thread =
		bpf_task_storage_get(&threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!thread) {
		__sync_fetch_and_add(&losses.threads, 1);
		return NULL;
	}
	read_identity(task, image, &thread->who);
	thread->since = now;
	thread->cpu_time_at_switch_out = task->se.sum_exec_runtime;
	thread->hold_mark = now;
	return thread;
}

/* Fills in all but the open wait. */
static __always_inline void describe_thread(struct task_struct *task,
					    const struct watched_thread *thread, __u64 now,
					    struct raw_thread_state *raw_state)
{
	raw_state->who = thread->who;
	raw_state->time = now;
	raw_state->blocks = task->nvcsw;
	raw_state->process_start = process_start(task);
	raw_state->parent_pid = visible_pid(BPF_CORE_READ(task, real_parent));
	/* In this order, a switch meanwhile only leaves out a stretch, which the next sweep has. */
	raw_state->times = thread->times;
	keep_order();
	raw_state->phase = READ_ONCE(thread->phase);

	__u64 current_ns = elapsed(READ_ONCE(thread->since), now);

	if (raw_state->phase == PHASE_RUNNING) {
		raw_state->times.running_ns += current_ns;
	} else if (raw_state->phase == PHASE_RUNNABLE) {
		raw_state->times.preempted_ns += current_ns;
		raw_state->times.stalled_ns += stall_in(current_ns);
	}
	bpf_probe_read_kernel_str(raw_state->name, sizeof(raw_state->name), task->comm);
}
