/*
 * In the daemon, a thread that blocks briefly for one cause, again and again, is in a storm. Those
 * blocks take a fast path (core/fast_path.h), which only adds to the sums here. The thread's own
 * state says that it runs all the while, until the slow path takes the sums over.
 */
#pragma once

#include "core/hold.h"
#include "core/lock_queue.h"

/* By tid, since task storage costs a helper call. Of two in one place, one stays slow. */
#define STORM_PLACES 4096
/* The slow path has one jiffy in this many, for the stacks and hand-overs that stand for all. */
#define STORM_SAMPLE_ODDS 32
/* Below the 5 ms at which a GIL's waiter times out. A lock's waits end at MIN_STALL_NS. */
#define MAX_FAST_WAIT_NS 4000000
/* A lock's blame is sampled only once its brief waits have earned this. */
#define MIN_LOCK_CREDIT_NS 10000000
/* One for each bucket of finished waits up to BRIEF_NS, and one for blocks that finish none. */
#define STORM_SUMS 4
#define UNFINISHED_SUM (STORM_SUMS - 1)
#define ONE_BLOCK (1ULL << 38)

enum stretch {
	STRETCH_BLOCK,
	STRETCH_DETOUR,
	STRETCH_PREEMPTED,
	STRETCH_SKIPPED, /* a block for any cause, in a process that costs more than the budget */
};

/* Its times are by the run queues' clock, which costs no helper call either. */
struct storm { // NOLINT(*.Padding): its cache lines have different writers
	/* Wakers on other CPUs read this cache line, so the fast path writes none of it. */
	__u32 tid; /* the kernel's own */
	__u32 is_on;
	__u32 lock_index;
	__u8 class; /* of `cause` */
	__u8 is_lock;
	__u8 has_silent_gvl;
	__u8 has_cause; /* else it is on only to be skipped */
	__u64 lock_claim;
	struct wait_signature signature;

	/* 0 unless it is off its CPU by the fast path. Whoever clears it counts the stretch. */
	__u64 left_at __attribute__((aligned(64)));
	__u16 left_jiffy;
	__u8 stretch; /* enum stretch */
	/* Since the slow path last saw the thread. */
	__u8 has_skipped;
	__u32 off_ns;
	__u32 preempted_ns;
	__u32 blocks;
	/* Since they last went to the kernel counters, as at each sweep. Atomic. */
	__u64 runnable_ns;
	__u64 sums[STORM_SUMS]; /* blocks times ONE_BLOCK, plus nanoseconds */

	__u64 skipped_ns;
	__u64 latest_end; /* of a wait that counts in a hold */
	__u32 latest_ns;
	__u32 unnoted_ns; /* of those waits, which its history of holds lacks */
	__u32 image;

	/* Only for the slow path. */
	struct wait_cause cause;
	__u64 clock_offset; /* gives BPF's clock */
	__u64 used_at;
	__u32 serial;
	__u32 awaited_descriptor;
	__s32 score;
} __attribute__((aligned(64)));

/* Nothing maps it, but only such an array's values start on a cache line. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, STORM_PLACES);
	__type(key, __u32);
	__type(value, struct storm);
} storms SEC(".maps") __weak;

static __always_inline struct storm *storm_at(__u32 tid)
{
	const __u32 place = tid % STORM_PLACES;

	return bpf_map_lookup_elem(&storms, &place);
}

/* NULL unless it has one. */
static __always_inline struct storm *storm_of(const struct watched_thread *thread)
{
	struct storm *storm = thread->storm_tid ? storm_at(thread->storm_tid) : NULL;

	return storm && storm->serial == thread->who.serial ? storm : NULL;
}

static __always_inline bool is_same_cause(const struct wait_cause *a, const struct wait_cause *b)
{
	return a->address == b->address && a->site == b->site && a->syscall == b->syscall &&
	       a->class == b->class && a->shape == b->shape && a->flags == b->flags;
}

/* One in each run of STORM_SAMPLE_ODDS, the same for all threads, so that a queue is seen whole. */
static __always_inline bool is_sampled_jiffy(__u64 jiffy)
{
	return (jiffy + (mix(1, jiffy / STORM_SAMPLE_ODDS) >> 32)) % STORM_SAMPLE_ODDS == 0;
}

static __always_inline bool is_skipped(__u32 image)
{
	if (READ_ONCE(control.rate_limit) != RATE_LIMIT_SHEDDING)
		return false;

	__u64 place = image % SKIPPED_PLACES;

	barrier_var(place);
	return place < SKIPPED_PLACES && READ_ONCE(control.skipped_images[place]) == image;
}

static __always_inline bool is_storm_lock(const struct lock_state *lock)
{
	return READ_ONCE(lock->brief_credit_ns) >= MIN_LOCK_CREDIT_NS;
}

/* How many hand-overs this one stands for. With 0, a sampled one stands for it. */
static __always_inline __u64 hand_over_weight(__u32 image, const struct lock_state *lock,
					      __u64 hold_ns)
{
	/* With some hand-overs unseen, the blame would fall on the wrong thread. */
	if (is_skipped(image) && !is_storm_lock(lock))
		return 0;
	if (hold_ns >= MIN_STALL_NS || !control.rate_limit || !is_storm_lock(lock))
		return 1;
	return is_sampled_jiffy(bpf_jiffies64()) ? STORM_SAMPLE_ODDS : 0;
}

/* Brings the current thread's history of holds up to date, as note_block would have. */
static __always_inline void note_fast_waits(struct watched_thread *thread, struct storm *storm)
{
	if (!storm || !storm->unnoted_ns)
		return;

	__u64 end = storm->latest_end + storm->clock_offset;

	if (storm->class == CAUSE_GVL) {
		note_delay(&thread->gvl_delay, end - storm->latest_ns, end);
		thread->gvl_delay.earlier_ns += storm->unnoted_ns - storm->latest_ns;
	} else {
		if (!thread->other_may_repeat ||
		    !is_same_cause(&thread->other_cause, &storm->cause))
			thread->other_start = end - storm->unnoted_ns;
		thread->other_cause = storm->cause;
		thread->other_end = end;
		thread->other_may_repeat = 1;
	}
	storm->unnoted_ns = 0;
}

/* Moves the sums to the kernel counters, from any CPU. */
int count_storm(struct watched_thread *thread, __u32 epoch);

int take_over_storm(struct watched_thread *thread, __u64 cpu_time, __u64 now);

/* Call before the slow path looks at a thread. Returns true if it is off its CPU by the fast one.
 */
static __always_inline bool leave_fast_path(const struct task_struct *task,
					    struct watched_thread *thread, __u64 now)
{
	return thread->storm_tid && take_over_storm(thread, task->se.sum_exec_runtime, now);
}

/* Call after a switch-in by the slow path. `phase` is the one that has ended. */
int follow_storm(struct watched_thread *thread, __u32 tid, __u32 phase, __u64 clock, __u64 now);

/* At an exit or an exec. */
static __always_inline void end_storm(const struct task_struct *task, struct watched_thread *thread)
{
	struct storm *storm = storm_of(thread);

	if (storm) {
		leave_fast_path(task, thread, bpf_ktime_get_ns());
		count_storm(thread, control.epoch);
		storm->used_at = storm->tid = storm->serial = 0;
	}
	thread->storm_tid = 0;
}
