/*
 * The switches of a thread in a storm (core/storm.h). A helper call costs as much as all the rest,
 * so there are next to none. A stretch that turns out to be long goes over to the slow path whole.
 */
#pragma once

#include "core/storm.h"
#include "core/syscall_cause.h"
#include "runtimes/dispatch.h"

/* Keeps the times within their 32 bits. */
#define MAX_UNCOUNTED_NS 1000000000
/* A sweep only describes a younger wait, since taking it over would race with its end. */
#define TAKEN_OVER_NS BRIEF_NS

enum switch_path {
	PATH_SLOW,
	PATH_SAMPLED, /* slow, and standing for STORM_SAMPLE_ODDS blocks */
	PATH_FAST,
};

static __always_inline bool has_fast_path(struct task_struct *task)
{
	return bpf_core_field_exists(task->se.cfs_rq) && bpf_core_field_exists(task->sched_info);
}

/* It is current only during a switch. */
static __always_inline __u64 queue_clock(struct task_struct *task)
{
	return has_fast_path(task) ? task->se.cfs_rq->rq->clock : 0;
}

static __always_inline __u64 time_queued(struct task_struct *task, __u64 clock)
{
	return has_fast_path(task) ? elapsed(task->sched_info.last_queued ?: clock, clock) : 0;
}

static __always_inline struct storm *running_storm(struct task_struct *task)
{
	__u32 tid = task->pid;
	struct storm *storm = storm_at(tid);

	return storm && storm->tid == tid && READ_ONCE(storm->is_on) ? storm : NULL;
}

static __always_inline __u64 call_signature(const struct pt_regs *regs, bool is_for_gvl)
{
	long syscall = current_syscall(regs);
	struct wait_cause cause = {};

	if (syscall != __NR_futex)
		return mix(mix(syscall + 2, SYSCALL_ARG0(regs)),
			   IS_POLL(syscall) ? SYSCALL_ARG1(regs) : 0);
	if (!is_for_gvl)
		read_futex_cause(regs, &cause);
	return mix(mix(mix(1, cause.address ?: lock_slot(SYSCALL_ARG0(regs))), cause.site),
		   cause.flags << 8 | cause.shape);
}

/* For the slow path, once the current thread has its cause. */
static __always_inline void sign_block(struct watched_thread *thread, const struct pt_regs *regs,
				       struct runtime_config *runtime)
{
	struct wait_signature *signature = &thread->signature;
	long syscall = current_syscall(regs);

	*signature = (struct wait_signature){};
	if (runtime) {
		if (thread->cause.class == CAUSE_GVL)
			CALL_RUNTIME(sign_gvl_wait, runtime, &thread->runtime, SYSCALL_ARG0(regs),
				     signature);
		if (signature->witness)
			signature->call = call_signature(regs, true);
		return;
	}
	if (syscall == NO_SYSCALL || syscall == __NR_restart_syscall || IS_SELECT(syscall) ||
	    thread->cause.class == CAUSE_STOPPED || thread->loop.left_at)
		return;
	signature->call = call_signature(regs, false);
	if (IS_POLL(syscall) && SYSCALL_ARG1(regs) <= CLIENT_POLL_SIZE) {
		signature->witness = SYSCALL_ARG0(regs);
		signature->witness_value = read_user_word(signature->witness);
	}
}

/* For a sampled block. A signature can go out of date, as when the process's runtime is found. */
static __always_inline void check_signature(const struct watched_thread *thread)
{
	struct storm *storm = storm_of(thread);

	if (storm &&
	    (!has_signature(&thread->signature) || !is_same_cause(&storm->cause, &thread->cause)))
		storm->score = 0;
}

static __always_inline bool matches_signature(const struct storm *storm, const struct pt_regs *regs)
{
	const struct wait_signature *signature = &storm->signature;

	if (current_syscall(regs) == __NR_futex &&
	    SYSCALL_ARG0(regs) - signature->futexes < signature->futexes_size)
		return true;
	return signature->call == call_signature(regs, storm->class == CAUSE_GVL) &&
	       (!signature->witness ||
		(__u32)read_user_word(signature->witness) == signature->witness_value);
}

static __always_inline bool may_have_gvl(const struct storm *storm)
{
	return storm->class == CAUSE_GVL &&
	       (__u32)read_user_word(storm->signature.gvl_word) == storm->signature.held_value;
}

static __always_inline enum switch_path block_fast(struct task_struct *task, struct storm *storm,
						   __u64 jiffy)
{
	const struct pt_regs *regs = saved_regs(task);
	struct lock_state *lock = lock_at(storm->lock_index);
	bool is_for_gvl = storm->class == CAUSE_GVL;

	if (!matches_signature(storm, regs) ||
	    ((is_for_gvl || storm->is_lock) && READ_ONCE(lock->claim) != storm->lock_claim) ||
	    (storm->is_lock && !is_storm_lock(lock)))
		return PATH_SLOW;
	if (is_sampled_jiffy(jiffy))
		return PATH_SAMPLED;
	storm->stretch = STRETCH_BLOCK;
	if (!is_for_gvl)
		return PATH_FAST;
	/* The tick blames the holder by the number of waiters, and needs nothing else of them. */
	__sync_fetch_and_add(&lock->queue, 1);
	if (futex_command(regs) == FUTEX_WAIT && SYSCALL_ARG0(regs) - regs->sp > STACK_FRAME_BYTES)
		storm->stretch = STRETCH_DETOUR;
	return PATH_FAST;
}

static __always_inline enum switch_path switch_out_fast(struct task_struct *task, bool preempted)
{
	struct storm *storm = running_storm(task);

	if (!storm || storm->left_at || storm->off_ns > MAX_UNCOUNTED_NS)
		return PATH_SLOW;

	__u32 state = READ_ONCE(task->__state);
	__u64 jiffy = bpf_jiffies64();
	enum switch_path path = PATH_SLOW;

	if (preempted || state == TASK_RUNNING) {
		storm->stretch = STRETCH_PREEMPTED;
		if (storm->has_cause ? !may_have_gvl(storm) : is_skipped(storm->image))
			path = PATH_FAST;
	} else {
		if (storm->has_cause && (state & (TASK_INTERRUPTIBLE | TASK_WAKING)))
			path = block_fast(task, storm, jiffy);
		if (path == PATH_SLOW && is_skipped(storm->image)) {
			storm->stretch = STRETCH_SKIPPED;
			storm->has_skipped = true;
			path = PATH_FAST;
		}
	}
	if (path == PATH_FAST) {
		storm->left_jiffy = jiffy;
		keep_order();
		WRITE_ONCE(storm->left_at, queue_clock(task));
	}
	return path;
}

static __always_inline void add_fast_block(struct storm *storm, __u64 ns, __u64 queued_ns,
					   __u64 clock)
{
	bool is_for_gvl = storm->class == CAUSE_GVL;
	__u64 sum = storm->stretch == STRETCH_BLOCK && (is_for_gvl || storm->is_lock)
			    ? duration_bucket(ns)
			    : UNFINISHED_SUM;

	barrier_var(sum);
	__sync_fetch_and_add(&storm->sums[sum % STORM_SUMS], ONE_BLOCK + ns);
	__sync_fetch_and_add(&storm->runnable_ns, queued_ns < ns ? queued_ns : ns);
	if (is_for_gvl)
		__sync_fetch_and_add(&lock_at(storm->lock_index)->queue, -1);
	else if (ns < MIN_STALL_NS)
		return;
	storm->unnoted_ns += ns;
	storm->latest_ns = ns;
	storm->latest_end = clock;
}

static __always_inline bool switch_in_fast(struct task_struct *task)
{
	struct storm *storm = running_storm(task);
	__u64 left_at = storm ? READ_ONCE(storm->left_at) : 0;

	if (!left_at)
		return false;

	__u64 clock = queue_clock(task);
	__u64 ns = elapsed(left_at, clock), queued_ns = time_queued(task, clock);
	bool is_preempted = storm->stretch == STRETCH_PREEMPTED;
	bool is_long = storm->stretch == STRETCH_SKIPPED
			       ? ns >= MAX_UNCOUNTED_NS
			       : ns >= (storm->is_lock || is_preempted ? MIN_STALL_NS
								       : MAX_FAST_WAIT_NS) ||
					 stall_in(queued_ns);

	if (is_long || !__sync_lock_test_and_set(&storm->left_at, 0))
		return false;
	storm->off_ns += ns;
	if (is_preempted)
		storm->preempted_ns += ns;
	else if (storm->stretch == STRETCH_SKIPPED)
		__sync_fetch_and_add(&storm->skipped_ns, ns);
	else
		add_fast_block(storm, ns, queued_ns, clock);
	storm->blocks += !is_preempted;
	return true;
}

/*
 * A long wait for a lock needs its waker. A wake-up has no clock but the jiffies, so it misses some
 * of those, and takes some brief ones.
 */
static __always_inline bool needs_waker(const struct storm *storm)
{
	return storm->is_lock && READ_ONCE(storm->left_at) && storm->stretch == STRETCH_BLOCK &&
	       (__u16)bpf_jiffies64() != storm->left_jiffy;
}

/* For a block that the slow path has taken over at its switch-in. */
static __always_inline void make_up_waking(struct task_struct *task, struct watched_thread *thread,
					   __u64 now)
{
	thread->woken_at =
		later(elapsed(time_queued(task, queue_clock(task)), now), thread->blocked_at + 1);
	if (!SYSCALL_ARG3(saved_regs(task)) ||
	    thread->woken_at - thread->blocked_at < MAX_FAST_WAIT_NS)
		break_chain(thread);
}

static __always_inline bool is_in_old_fast_wait(const struct watched_thread *thread, __u64 now)
{
	const struct storm *storm = storm_of(thread);
	__u64 left_at = storm ? READ_ONCE(storm->left_at) : 0;

	return left_at && elapsed(left_at + storm->clock_offset, now) >= TAKEN_OVER_NS;
}

/* What the sweep must take off the running time that the thread's own state gives. Call first. */
static __always_inline __u64 fast_time_off_cpu(const struct watched_thread *thread, __u64 now)
{
	const struct storm *storm = storm_of(thread);
	__u64 left_at = storm ? READ_ONCE(storm->left_at) : 0;

	keep_order();
	return (storm ? READ_ONCE(storm->off_ns) : 0) +
	       (left_at ? elapsed(left_at + storm->clock_offset, now) : 0);
}

/* For the sweep. Its time is counted as it ends. */
static __always_inline void describe_fast_wait(struct task_struct *task,
					       const struct watched_thread *thread,
					       struct raw_thread_state *raw_state)
{
	const struct storm *storm = storm_of(thread);
	__u64 left_at = storm ? READ_ONCE(storm->left_at) : 0;

	if (!left_at)
		return;
	raw_state->phase = storm->stretch == STRETCH_PREEMPTED ? PHASE_RUNNABLE : PHASE_BLOCKED;
	if (storm->stretch == STRETCH_SKIPPED)
		read_cause(task, saved_regs(task), task->__state, &raw_state->cause);
	else
		raw_state->cause = storm->cause;
	raw_state->wait = thread->wait + storm->blocks + 1;
	raw_state->wait_start = left_at + storm->clock_offset;
}
