/* Wake-ups: when a wait turns into a wait for a CPU, and who let go of the lock. */
#include "core/fast_path.h"
#include "core/hand_over.h"
#include "core/own_cost.h"
#include "runtimes/dispatch.h"

/* A timeout's waker is whichever task the interrupt hit, so a waker must show its own reason. */
static __always_inline void check_waker(struct watched_thread *waiter, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = saved_regs(task);
	long syscall = current_syscall(regs);
	bool is_runtime_lock = waiter->cause.class == CAUSE_RUNTIME_LOCK;

	if (syscall != __NR_futex && !(is_runtime_lock && syscall == __NR_write))
		return;
	if (!is_runtime_lock) {
		break_chain(waiter);
		if (waiter->cause.class != CAUSE_FUTEX || !is_futex_wake(futex_command(regs)) ||
		    SYSCALL_ARG0(regs) != waiter->cause.address)
			return;
		/* A rwlock wakes all its readers, so this is a condition variable's signal. */
		if (waiter->cause.shape == SHAPE_READERS && (__u32)SYSCALL_ARG2(regs) == 1)
			return;
	}

	struct watched_thread *waker = watched(task);

	if (!waker || waker->who.image != waiter->who.image)
		return;
	if (is_runtime_lock) {
		struct runtime_config *runtime = runtime_of(waker);
		int kind =
			CALL_RUNTIME(is_hand_over, runtime, &waker->runtime, waiter->cause.address);

		if (kind == NO_HAND_OVER)
			return;
		if (kind == LOCK_OFFERED)
			waiter->runtime.was_offered_lock = 1;
		else
			break_chain(waiter);
	}
	if (READ_ONCE(waiter->queued) && hand_over(waker, &waiter->cause, waiter->lock_index, now))
		waiter->queued = 0;
	sample_hand_over(waker);
}

/* Requeuing a waiter wakes the runtime's timer, and letting go of the GVL wakes its heir. */
static __always_inline void check_gvl_queue(const struct watched_thread *waiter, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	long syscall = current_syscall(saved_regs(task));
	struct watched_thread *waker =
		syscall == __NR_futex || syscall == __NR_write ? watched(task) : NULL;

	if (!waker || waker->who.image != waiter->who.image)
		return;

	struct runtime_config *runtime = runtime_of(waker);
	struct requeue_search search = {.woken = waiter->runtime.handle, .now = now};

	if (CALL_RUNTIME(find_readied, runtime, waker, &search))
		sample_hand_over(waker);
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	const struct storm *storm = task->bpf_storage ? running_storm(task) : NULL;
	bool is_fast = storm && !needs_waker(storm);
	struct watched_thread *waiter = !is_fast || storm->has_silent_gvl ? watched(task) : NULL;

	if (!waiter || (!storm && READ_ONCE(waiter->phase) != PHASE_BLOCKED))
		return 0;

	__u64 now = bpf_ktime_get_ns();

	if (!is_fast) {
		if (storm)
			leave_fast_path(task, waiter, now);
		if (READ_ONCE(waiter->phase) != PHASE_BLOCKED)
			return 0;
		CALL_THREAD_RUNTIME(note_waking, waiter, now);
		waiter->woken_at = now;
		if (waiter->cause.address)
			check_waker(waiter, now);
	}
	if (waiter->has_silent_gvl)
		check_gvl_queue(waiter, now);
	count_run(now);
	return 0;
}
