/*
 * The switches of a thread in a storm (core/storm.h). A helper call costs as much as all the rest,
 * so there are next to none. A stretch that turns out to be long goes over to the slow path whole.
 */
#pragma once

#include "core/bursts.h"
#include "core/storm.h"
#include "core/syscall_cause.h"
#include "runtimes/dispatch.h"

/* Keeps the times within their 32 bits. */
#define MAX_UNCOUNTED_NS 1000000000
/* A sweep only describes a younger wait, since taking it over would race with its end. */
#define TAKEN_OVER_NS BRIEF_NS
/* A cause with this many blocks since the last sweep is sampled in fewer jiffies. */
#define DENSE_BLOCKS 128
#define DENSE_SAMPLE_ODDS 4

/* Each but the first is slow, and its value is how many blocks this one stands for. */
enum switch_path {
	PATH_FAST = 0,
	PATH_SLOW = 1,
	PATH_SAMPLED = STORM_SAMPLE_ODDS,
	PATH_SAMPLED_DENSE = STORM_SAMPLE_ODDS * DENSE_SAMPLE_ODDS,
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

static __always_inline __u32 folded(__u64 hash)
{
	return hash >> 32 | 1;
}

static __always_inline __u64 hash_arguments(const struct pt_regs *regs)
{
	long syscall = current_syscall(regs);

	return mix(mix(syscall + 2,
		       syscall == __NR_futex ? lock_slot(SYSCALL_ARG0(regs)) : SYSCALL_ARG0(regs)),
		   IS_POLL(syscall) ? SYSCALL_ARG1(regs) : 0);
}

/* A runtime makes one call for many purposes, which the depth of the stack mostly tells apart. */
static __always_inline __u32 call_signature(const struct pt_regs *regs, bool has_runtime)
{
	struct wait_cause cause = {};

	if (has_runtime)
		return folded(mix(hash_arguments(regs), regs->sp));
	if (current_syscall(regs) != __NR_futex)
		return folded(hash_arguments(regs));
	read_futex_cause(regs, &cause);
	return folded(mix(mix(mix(1, cause.address), cause.site), cause.flags << 8 | cause.shape));
}

static __always_inline bool is_among_gvl_futexes(const struct gvl_signature *gvl,
						 const struct pt_regs *regs)
{
	return current_syscall(regs) == __NR_futex &&
	       SYSCALL_ARG0(regs) - gvl->futexes < gvl->futexes_size;
}

/* For the slow path, once the current thread has its phase and cause. */
static __always_inline void sign_switch(struct watched_thread *thread, const struct pt_regs *regs,
					struct runtime_config *runtime)
{
	struct wait_signature *signature = &thread->signature;
	long syscall = current_syscall(regs);

	*signature = (struct wait_signature){};
	CALL_RUNTIME(sign_gvl_wait, runtime, &thread->runtime, SYSCALL_ARG0(regs), signature);
	if (thread->phase != PHASE_BLOCKED)
		return;
	if (thread->cause.class == CAUSE_GVL) {
		if (signature->witness || is_among_gvl_futexes(&signature->gvl, regs))
			signature->call = folded(hash_arguments(regs));
		return;
	}
	signature->witness = 0;
	if (syscall == NO_SYSCALL || syscall == __NR_restart_syscall || IS_SELECT(syscall) ||
	    thread->cause.class == CAUSE_STOPPED || thread->needs_each_switch ||
	    thread->runtime.runs_tasks || thread->held_gvl || thread->has_gvl_requeue ||
	    (runtime && thread->cause.address))
		return;
	/* Any function may be the one that blocks a loop, and they can share a signature. */
	if (thread->loop.left_at && thread->cause.class == CAUSE_RUNTIME_CALL &&
	    syscall != __NR_futex)
		return;
	signature->call = call_signature(regs, runtime);
	if (IS_POLL(syscall) && SYSCALL_ARG1(regs) <= CLIENT_POLL_SIZE) {
		signature->witness = SYSCALL_ARG0(regs);
		signature->witness_value = read_user_word(signature->witness);
	}
}

static __always_inline bool has_witness(const struct storm_cause *known)
{
	return !known->witness || (__u32)read_user_word(known->witness) == known->witness_value;
}

/* Not inlined, to keep its words off the stack under the slow path. */
static __noinline bool may_have_gvl(const struct gvl_signature *gvl)
{
	__u32 words[3];

	return gvl->word && !bpf_probe_read_user(words, sizeof(words), (void *)gvl->word) &&
	       words[0] == gvl->held_value && (!gvl->has_flag || words[2]);
}

/* Returns STORM_CAUSES if the block is for none of the storm's. */
static __always_inline __u64 match_cause(struct storm *storm, const struct pt_regs *regs)
{
	if (storm->kinds[0] == STORM_GVL &&
	    (is_among_gvl_futexes(&storm->gvl, regs) ||
	     (storm->calls[0] == folded(hash_arguments(regs)) && has_witness(&storm->causes[0]))))
		return 0;

	__u32 call = call_signature(regs, storm->has_runtime);
	__u64 place = 0;

#pragma unroll
	for (__u64 i = 0; i < STORM_CAUSES; i++)
		place += (i + 1) * one_if_equal(storm->calls[i], call);
	return place && has_witness(storm_cause_at(storm, place - 1)) ? place - 1 : STORM_CAUSES;
}

static __always_inline enum storm_kind kind_at(const struct storm *storm, __u64 index)
{
	barrier_var(index);
	return storm->kinds[index % STORM_CAUSES];
}

static __always_inline enum switch_path block_fast(struct task_struct *task, struct storm *storm,
						   __u64 jiffy)
{
	const struct pt_regs *regs = saved_regs(task);
	__u64 index = match_cause(storm, regs);

	if (index >= STORM_CAUSES)
		return PATH_SLOW;

	enum storm_kind kind = kind_at(storm, index);
	const struct storm_cause *known = storm_cause_at(storm, index);

	if (kind != STORM_GVL && kind != STORM_OWN_POLL && storm->is_loop &&
	    elapsed(storm->loop_seen_at, queue_clock(task)) > MAX_UNSEEN_ABSENCE_NS)
		return PATH_SLOW;
	if (kind == STORM_GVL || kind == STORM_LOCK) {
		const struct lock_state *lock = lock_at(known->lock_index);

		if (READ_ONCE(lock->claim) != known->lock_claim ||
		    (kind == STORM_LOCK && !is_storm_lock(lock)))
			return PATH_SLOW;
	}
	storm->latest_cause = index;
	if (is_sampled_jiffy(jiffy)) {
		/* A lock's hand-overs are sampled in every such jiffy. */
		if (kind == STORM_LOCK ||
		    known->sums[0] + known->sums[UNFINISHED_SUM] < DENSE_BLOCKS * ONE_BLOCK)
			return PATH_SAMPLED;
		if (jiffy / STORM_SAMPLE_ODDS % DENSE_SAMPLE_ODDS == 0)
			return PATH_SAMPLED_DENSE;
	}
	storm->stretch = STRETCH_BLOCK;
	if (kind != STORM_GVL)
		return PATH_FAST;
	/* The tick blames the holder by the number of waiters, and needs nothing else of them. */
	__sync_fetch_and_add(&lock_at(known->lock_index)->queue, 1);
	if (futex_command(regs) == FUTEX_WAIT && SYSCALL_ARG0(regs) - regs->sp > STACK_FRAME_BYTES)
		storm->stretch = STRETCH_DETOUR;
	return PATH_FAST;
}

/* Where threads may queue without waking, the slow path must see the holder leave. */
static __always_inline bool can_keep_gvl(const struct storm *storm)
{
	const struct storm_cause *gvl = &storm->causes[0];

	return storm->kinds[0] == STORM_GVL && !storm->has_silent_gvl &&
	       READ_ONCE(lock_at(gvl->lock_index)->claim) == gvl->lock_claim;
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
		storm->keeps_gvl = storm->is_brief && may_have_gvl(&storm->gvl);
		if (storm->keeps_gvl ? can_keep_gvl(storm)
				     : storm->is_brief || is_skipped(storm->image))
			path = PATH_FAST;
	} else {
		if (storm->is_brief && !(state & TASK_STOPPED_OR_TRACED))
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

static __always_inline void add_delay(struct unnoted_delay *delay, __u64 ns, __u64 clock)
{
	*delay = (struct unnoted_delay){clock, ns, delay->ns + ns};
}

static __always_inline void add_fast_block(struct storm *storm, enum storm_kind kind, __u64 ns,
					   __u64 queued_ns, __u64 clock)
{
	struct storm_cause *known = storm_cause_at(storm, storm->latest_cause);
	__u64 sum = storm->stretch == STRETCH_BLOCK && (kind == STORM_GVL || kind == STORM_LOCK)
			    ? duration_bucket(ns)
			    : UNFINISHED_SUM;

	barrier_var(sum);
	__sync_fetch_and_add(&known->sums[sum % STORM_SUMS], ONE_BLOCK + ns);
	__sync_fetch_and_add(&known->runnable_ns, ns - elapsed(queued_ns + known->waking_ns, ns));
	score_cause(known, 1);
	if (kind == STORM_GVL) {
		__sync_fetch_and_add(&lock_at(known->lock_index)->queue, -1);
		add_delay(&storm->gvl_delay, ns, clock);
		return;
	}
	storm->has_other_block = true;
	if (kind == STORM_LOCK)
		known->uncredited_ns += ns;
	if (kind == STORM_OWN_POLL)
		storm->loop_seen_at = clock;
	if (stall_in(queued_ns))
		__sync_fetch_and_add(&known->stalled_ns, queued_ns);
	if (ns - queued_ns < MIN_STALL_NS)
		return;
	if (storm->other_cause != storm->latest_cause)
		storm->other_delay.ns = 0;
	storm->other_cause = storm->latest_cause;
	add_delay(&storm->other_delay, ns, clock);
}

/* Not inlined, to keep its values off the stack under the slow path. */
static __noinline bool end_fast_stretch(struct task_struct *leaving, struct task_struct *coming,
					struct storm *storm, __u64 left_at)
{
	__u64 clock = queue_clock(coming), ns = elapsed(left_at, clock);
	__u8 stretch = storm->stretch;
	__u64 queued_ns = stretch == STRETCH_PREEMPTED ? ns : time_queued(coming, clock);
	enum storm_kind kind =
		stretch == STRETCH_PREEMPTED ? STORM_NONE : kind_at(storm, storm->latest_cause);

	queued_ns = queued_ns < ns ? queued_ns : ns;

	__u64 stalled_ns = stretch == STRETCH_SKIPPED ? 0 : stall_in(queued_ns);

	bool keeps_gvl = stretch == STRETCH_PREEMPTED && storm->keeps_gvl;

	/* The GVL's holder or heir is to blame for its stall. */
	if (ns >= (stretch == STRETCH_SKIPPED ? MAX_UNCOUNTED_NS : max_fast_ns(kind)) ||
	    ((kind == STORM_GVL || keeps_gvl) && stalled_ns) ||
	    !__sync_lock_test_and_set(&storm->left_at, 0))
		return false;
	storm->off_ns += ns;
	storm->burst_ns += time_in_burst(leaving, coming, stalled_ns, clock + storm->clock_offset);
	if (keeps_gvl)
		__sync_fetch_and_add(
			&storm->causes[0].blame_ns,
			ns * (lock_at(storm->causes[0].lock_index)->queue & WAITER_MASK));
	if (stalled_ns)
		add_delay(&storm->cpu_delay, stalled_ns, clock);
	if (stretch == STRETCH_PREEMPTED) {
		storm->preempted_ns += ns;
		if (stalled_ns)
			storm->stalled_ns += stalled_ns;
		return true;
	}
	if (stretch == STRETCH_SKIPPED)
		__sync_fetch_and_add(&storm->skipped_ns, ns);
	else
		add_fast_block(storm, kind, ns, queued_ns, clock);
	storm->blocks++;
	return true;
}

static __always_inline bool switch_in_fast(struct task_struct *leaving, struct task_struct *coming)
{
	struct storm *storm = running_storm(coming);
	__u64 left_at = storm ? READ_ONCE(storm->left_at) : 0;

	return left_at && end_fast_stretch(leaving, coming, storm, left_at);
}

/*
 * A long wait for a lock needs its waker. A wake-up has no clock but the jiffies, so it misses some
 * of those, and takes some brief ones.
 */
static __always_inline bool needs_waker(const struct storm *storm)
{
	return storm->has_lock && READ_ONCE(storm->left_at) && storm->stretch == STRETCH_BLOCK &&
	       (__u16)bpf_jiffies64() != storm->left_jiffy &&
	       kind_at(storm, storm->latest_cause) == STORM_LOCK;
}

/* For a block that the slow path has taken over at its switch-in. */
static __always_inline void make_up_waking(struct task_struct *task, struct watched_thread *thread,
					   __u64 now)
{
	thread->woken_at =
		later(elapsed(time_queued(task, queue_clock(task)), now), thread->blocked_at + 1);
	if (!SYSCALL_ARG3(saved_regs(task)) ||
	    thread->woken_at - thread->blocked_at < MAX_FAST_GVL_WAIT_NS)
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
	struct storm *storm = storm_of(thread);
	__u64 left_at = storm ? READ_ONCE(storm->left_at) : 0;

	if (!left_at)
		return;
	raw_state->phase = storm->stretch == STRETCH_PREEMPTED ? PHASE_RUNNABLE : PHASE_BLOCKED;
	if (storm->stretch == STRETCH_SKIPPED)
		read_cause(task, saved_regs(task), task->__state, &raw_state->cause);
	else
		raw_state->cause = storm_cause_at(storm, storm->latest_cause)->cause;
	raw_state->wait = thread->wait + storm->blocks + 1;
	raw_state->wait_start = left_at + storm->clock_offset;
}
