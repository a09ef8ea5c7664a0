/*
 * In the daemon, a thread that leaves its CPU briefly for a few causes, again and again, is in a
 * storm. Those switches take a fast path (core/fast_path.h), which only adds to the sums here. The
 * thread's own state says that it runs all the while, until the slow path takes the sums over.
 */
#pragma once

#include "core/hold.h"
#include "core/lock_queue.h"

/* By tid, since task storage costs a helper call. Of two in one place, one stays slow. */
#define STORM_PLACES 4096
/* The slow path has one jiffy in this many, for the stacks and hand-overs that stand for all. */
#define STORM_SAMPLE_ODDS 32
#define STORM_CAUSES 4
#define MAX_FAST_WAIT_NS 25000000
/* Below the 5 ms at which a GIL's waiter times out. */
#define MAX_FAST_GVL_WAIT_NS 4800000
#define MAX_STORM_SCORE 64
/* A loop that is away from its poll for longer needs the slow path, to time its absence. */
#define MAX_UNSEEN_ABSENCE_NS (MIN_ABSENCE_NS / 5)
/* A lock's blame is sampled only once its brief waits have earned this. */
#define MIN_LOCK_CREDIT_NS 10000000
/* For a signature that has stood for two causes. It must now be right this often in a row. */
#define AMBIGUOUS_SCORE (-4096)
#define MAX_LOCK_CREDIT_NS 500000000LL
#define MAX_LOCK_DEBT_NS 2000000000LL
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

enum storm_kind {
	STORM_NONE,
	STORM_GVL, /* always the first cause */
	STORM_LOCK,
	STORM_OWN_POLL, /* of an event loop */
	STORM_CALL,
};

/* The first cache line has all that most blocks need. */
struct storm_cause {
	/* Since they last went to the kernel counters, as at each sweep. Atomic. */
	__u64 sums[STORM_SUMS]; /* blocks times ONE_BLOCK, plus nanoseconds */
	__u64 runnable_ns;
	__u64 witness;
	__u64 lock_claim;
	__u32 lock_index;
	__s16 score;
	__u16 waking_ns; /* the mean from a wake-up to the run queue, as the slow path saw it */

	__u64 stalled_ns; /* like the sums */
	__u64 blame_ns;	  /* likewise, for being preempted with the GVL */
	struct wait_cause cause;
	__u32 witness_value;
	__u32 uncredited_ns;
	__u32 call;
	__u32 awaited_descriptor;
	__u32 kind; /* enum storm_kind */
} __attribute__((aligned(64)));

/* Stretches that count in a hold, and that the thread's history of holds lacks. */
struct unnoted_delay {
	__u64 latest_end;
	__u32 latest_ns;
	__u32 ns;
};

/* Its times are by the run queues' clock, which costs no helper call either. */
struct storm { // NOLINT(*.Padding): its cache lines have different writers
	/* Wakers on other CPUs read this cache line, so the fast path writes none of it. */
	__u32 tid; /* the kernel's own */
	__u32 is_on;
	/* Zeros for a cause that must take the slow path. */
	__u8 kinds[STORM_CAUSES];
	__u32 calls[STORM_CAUSES];
	__u8 has_silent_gvl : 1;
	__u8 has_lock : 1;
	__u8 has_runtime : 1;
	__u8 is_loop : 1;
	__u8 is_brief : 1; /* else it is on only to be skipped */
	struct gvl_signature gvl;

	/* 0 unless it is off its CPU by the fast path. Whoever clears it counts the stretch. */
	__u64 left_at __attribute__((aligned(64)));
	__u64 clock_offset; /* gives BPF's clock */
	__u64 loop_seen_at; /* in its poll, or elsewhere by the slow path */
	__u16 left_jiffy;
	__u8 stretch; /* enum stretch */
	__u8 latest_cause;
	__u8 keeps_gvl;
	/* Since the slow path last saw the thread. */
	__u8 has_skipped;
	__u8 has_other_block; /* than for the GVL */
	__u8 other_cause;     /* of `other_delay` */
	__u32 off_ns;
	__u32 preempted_ns;
	__u32 burst_ns;
	__u32 blocks;
	struct unnoted_delay gvl_delay;

	struct unnoted_delay cpu_delay;
	struct unnoted_delay other_delay;
	__u64 stalled_ns; /* of `preempted_ns` */
	__u64 skipped_ns; /* atomic, like the sums */
	__u64 used_at;
	__u32 image;
	__u32 serial;
	struct storm_cause causes[STORM_CAUSES];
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

static __always_inline struct storm_cause *storm_cause_at(struct storm *storm, __u64 index)
{
	barrier_var(index);
	return &storm->causes[index % STORM_CAUSES];
}

/* A wait for a lock that is any longer needs its waker. */
static __always_inline __u64 max_fast_ns(enum storm_kind kind)
{
	return kind == STORM_LOCK  ? MIN_STALL_NS
	       : kind == STORM_GVL ? MAX_FAST_GVL_WAIT_NS
				   : MAX_FAST_WAIT_NS;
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

/* CPUs may race: it is only a tendency. */
static __always_inline void credit_lock(__u32 index, __s64 ns)
{
	struct lock_state *lock = lock_at(index);
	__s64 credit = lock->brief_credit_ns + ns;

	lock->brief_credit_ns = credit > MAX_LOCK_CREDIT_NS  ? MAX_LOCK_CREDIT_NS
				: credit < -MAX_LOCK_DEBT_NS ? -MAX_LOCK_DEBT_NS
							     : credit;
}

static __always_inline void score_thread(struct watched_thread *thread, __s64 points)
{
	__s64 score = thread->storm_score + points;

	thread->storm_score = score < 0 ? 0 : score > MAX_STORM_SCORE ? MAX_STORM_SCORE : score;
}

static __always_inline void score_cause(struct storm_cause *known, int points)
{
	if (known->score + points <= MAX_STORM_SCORE)
		known->score = (__s16)(known->score + points);
}

static __always_inline __u64 any_sum(const struct storm_cause *known)
{
	return known->sums[0] | known->sums[1] | known->sums[2] | known->sums[UNFINISHED_SUM] |
	       known->blame_ns;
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
int note_fast_waits(struct watched_thread *thread);

/* Each moves the sums to the kernel counters, from any CPU. */
int count_cause(struct watched_thread *thread, struct storm_cause *known, __u32 epoch);
int count_storm(struct watched_thread *thread, __u32 epoch);

/* Returns 1 if it was off its CPU. A sweep gives the kernel's cause, and any other caller NULL. */
int take_over_storm(struct watched_thread *thread, __u64 cpu_time, __u64 queued_ns, __u64 now,
		    const struct wait_cause *seen);

static __always_inline bool take_over_thread(struct task_struct *task,
					     struct watched_thread *thread, __u64 now,
					     const struct wait_cause *seen)
{
	return thread->storm_tid &&
	       take_over_storm(thread, task->se.sum_exec_runtime, run_delay(task), now, seen);
}

/* Call before the slow path looks at a thread. Returns true if it is off its CPU by the fast one.
 */
static __always_inline bool leave_fast_path(struct task_struct *task, struct watched_thread *thread,
					    __u64 now)
{
	return take_over_thread(task, thread, now, NULL);
}

/* For a sampled block, once it has its signature. */
int check_signature(struct watched_thread *thread);

/* Call after a switch-in by the slow path. `phase` is the one that has ended. */
int follow_storm(struct watched_thread *thread, __u32 tid, __u32 phase, __u64 clock, __u64 now);

/* At an exit or an exec. */
static __always_inline void end_storm(struct task_struct *task, struct watched_thread *thread)
{
	struct storm *storm = storm_of(thread);

	if (storm) {
		leave_fast_path(task, thread, bpf_ktime_get_ns());
		count_storm(thread, control.epoch);
		storm->used_at = storm->tid = storm->serial = 0;
	}
	thread->storm_tid = 0;
}
