/* Decides which threads take the fast path, and takes over what that has summed. */
#include "core/storm.h"
#include "core/counters.h"
#include "core/quiet.h"

/* Each brief block for the storm's cause scores one, and each for another cause loses one. */
#define MIN_SCORE 16
#define MAX_SCORE 64
/* A long wait that began on the fast path has no stack, and its waker may be missed. */
#define LONG_WAIT_PENALTY 3
/* So a lock's blame is sampled only while brief waits make up 95% of its waiting. */
#define LONG_WAIT_DEBIT 20
#define MAX_LOCK_CREDIT_NS 500000000LL
#define MAX_LOCK_DEBT_NS 2000000000LL
#define PLACE_KEPT_NS 1000000000

/* CPUs may race: it is only a tendency. */
static __always_inline void credit_lock(__u32 index, __s64 ns)
{
	struct lock_state *lock = lock_at(index);
	__s64 credit = lock->brief_credit_ns + ns;

	lock->brief_credit_ns = credit > MAX_LOCK_CREDIT_NS  ? MAX_LOCK_CREDIT_NS
				: credit < -MAX_LOCK_DEBT_NS ? -MAX_LOCK_DEBT_NS
							     : credit;
}

/* Not inlined, so that the verifier walks its search once. */
__noinline int count_fast_waits(struct watched_thread *thread, struct storm *storm, __u64 index,
				__u32 epoch)
{
	barrier_var(index);
	if (!thread || !storm || index >= STORM_SUMS || !READ_ONCE(storm->sums[index]))
		return 0;

	__u64 sum = __sync_lock_test_and_set(&storm->sums[index], 0);
	__u64 ns = sum % ONE_BLOCK, blocks = sum / ONE_BLOCK;
	__u64 runnable_ns = READ_ONCE(storm->runnable_ns);
	const struct counter_key key = {
		.cause = storm->cause,
		.image = thread->who.image,
		.thread = thread->who.serial,
		.type = COUNTER_WAIT,
		.bucket = index == UNFINISHED_SUM ? 0 : index,
	};
	union kernel_counter *counter = blocks ? find_counter(&key, epoch) : NULL;

	runnable_ns = runnable_ns < ns ? runnable_ns : ns;
	__sync_fetch_and_add(&storm->runnable_ns, -runnable_ns);
	if (!counter) {
		thread->times.overflow_ns += ns;
		return 0;
	}
	counter->wait.ns += ns;
	counter->wait.runnable_ns += runnable_ns;
	counter->wait.longest_ns = later(counter->wait.longest_ns, ns / blocks);
	counter->wait.ended += blocks;
	if (index != UNFINISHED_SUM) {
		counter->wait.finished += blocks;
		counter->wait.finished_ns += ns;
	}
	return 0;
}

__noinline int count_storm(struct watched_thread *thread, __u32 epoch)
{
	struct storm *storm = thread ? storm_of(thread) : NULL;

	if (!storm)
		return 0;
	for (__u64 index = 0; index < STORM_SUMS; index++)
		count_fast_waits(thread, storm, index, epoch);
	if (READ_ONCE(storm->skipped_ns))
		__sync_fetch_and_add(&thread->times.overflow_ns,
				     __sync_lock_test_and_set(&storm->skipped_ns, 0));
	return 0;
}

/* Takes the time off its CPU out of what the thread's own state has as running. */
static __always_inline void catch_up(struct watched_thread *thread, struct storm *storm, __u64 now)
{
	__u32 off_ns = storm->off_ns, blocks = storm->blocks;
	bool has_skipped = storm->has_skipped;

	if (!off_ns)
		return;
	if (storm->is_lock && !has_skipped)
		credit_lock(storm->lock_index, off_ns - storm->preempted_ns);
	note_fast_waits(thread, storm);
	thread->times.preempted_ns += storm->preempted_ns;
	/* In this order, a sweep meanwhile only leaves out some running, which the next one has. */
	WRITE_ONCE(thread->since, thread->since + off_ns);
	keep_order();
	storm->off_ns = storm->preempted_ns = storm->blocks = storm->unnoted_ns = 0;
	if (!blocks)
		return;
	thread->wait += blocks;
	storm->has_skipped = false;
	if (!has_skipped)
		storm->score += blocks < MAX_SCORE ? (__s32)blocks : MAX_SCORE;
	thread->gvl_chain.address = 0;
	if (storm->class != CAUSE_GVL || has_skipped) {
		thread->lock_chain.address = 0;
		thread->silent_since = 0;
		thread->running_ns_at_block =
			thread->times.running_ns + elapsed(thread->since, now);
	}
}

/* As the slow path would have begun it. */
static __always_inline void begin_block(struct watched_thread *thread, const struct storm *storm,
					__u64 start)
{
	thread->cause = storm->cause;
	thread->signature = storm->signature;
	thread->awaited_descriptor = storm->awaited_descriptor;
	thread->is_detour = storm->stretch == STRETCH_DETOUR;
	thread->wait++;
	thread->blocked_at = thread->wait_start = start;
	thread->woken_at = thread->carried_ns = thread->keeps_place = 0;

	struct wait_chain *chain = chain_of(thread);

	chain->address = storm->cause.address;
	chain->start = start;
	chain->running_ns = thread->times.running_ns;
	if (storm->class == CAUSE_GVL)
		__sync_fetch_and_add(&lock_at(storm->lock_index)->queue, -1);
	if (storm->cause.address)
		join_queue(thread, start);
}

__noinline int take_over_storm(struct watched_thread *thread, __u64 cpu_time, __u64 now)
{
	struct storm *storm = thread ? storm_of(thread) : NULL;

	if (!storm || (!READ_ONCE(storm->is_on) && !READ_ONCE(storm->left_at)))
		return 0;

	/* A sweep and the thread itself may both get here. */
	bool was_on = __sync_lock_test_and_set(&storm->is_on, 0);
	__u64 left_at = __sync_lock_test_and_set(&storm->left_at, 0);

	if (was_on)
		catch_up(thread, storm, now);
	if (!left_at)
		return 0;

	__u64 running_ns = elapsed(thread->since, left_at + storm->clock_offset);
	__u64 start = thread->since + running_ns;

	start = start < now ? start : now - 1;
	thread->times.running_ns += running_ns;
	if (storm->stretch == STRETCH_SKIPPED) {
		__sync_fetch_and_add(&thread->times.overflow_ns, now - start);
		WRITE_ONCE(thread->since, now);
		return 1;
	}
	thread->cpu_time_at_switch_out = cpu_time;
	thread->sampled_wait = 0;
	if (storm->stretch != STRETCH_PREEMPTED)
		begin_block(thread, storm, start);
	keep_order();
	WRITE_ONCE(thread->since, start);
	WRITE_ONCE(thread->phase,
		   storm->stretch == STRETCH_PREEMPTED ? PHASE_RUNNABLE : PHASE_BLOCKED);
	return 1;
}

static __always_inline struct storm *claim_place(struct watched_thread *thread, __u32 tid,
						 __u64 now)
{
	struct storm *storm = storm_at(tid);
	__u64 used_at = storm ? READ_ONCE(storm->used_at) : 0;

	if (!storm || storm->is_on || elapsed(used_at, now) < PLACE_KEPT_NS ||
	    (storm->skipped_ns | storm->sums[0] | storm->sums[1] | storm->sums[2] |
	     storm->sums[UNFINISHED_SUM]) ||
	    __sync_val_compare_and_swap(&storm->used_at, used_at, now) != used_at)
		return NULL;
	storm->serial = thread->who.serial;
	storm->tid = tid;
	storm->image = thread->who.image;
	storm->score = storm->is_lock = storm->class = 0;
	thread->storm_tid = tid;
	return storm;
}

static __always_inline __u64 brief_ns(const struct wait_cause *cause)
{
	return cause->address && cause->class != CAUSE_GVL ? MIN_STALL_NS : MAX_FAST_WAIT_NS;
}

static __always_inline void adopt_cause(struct storm *storm, const struct watched_thread *thread)
{
	storm->cause = thread->cause;
	storm->class = thread->cause.class;
	storm->is_lock = thread->cause.address && thread->cause.class != CAUSE_GVL;
	storm->lock_claim = lock_claim(thread->who.image, thread->cause.address);
	storm->signature = thread->signature;
	storm->score = 0;
}

static __always_inline void score_block(struct storm *storm, struct watched_thread *thread,
					bool is_brief)
{
	if (storm->score > MAX_SCORE)
		storm->score = MAX_SCORE;
	if (storm->score <= 0 && is_brief) {
		count_storm(thread, control.epoch);
		adopt_cause(storm, thread);
	}
	if (!is_same_cause(&storm->cause, &thread->cause)) {
		storm->score -= is_brief;
		return;
	}
	storm->score += is_brief ? 1 : -LONG_WAIT_PENALTY;
	if (storm->score < 0)
		storm->score = 0;
	storm->lock_index = thread->lock_index;
	storm->awaited_descriptor = thread->awaited_descriptor;
	/* A block that its address alone gave away says nothing of the others. */
	if (thread->signature.call)
		storm->signature = thread->signature;
}

/* The slow path must see the thread's next block, if this one has left anything open. */
static __always_inline bool has_nothing_open(const struct watched_thread *thread,
					     const struct storm *storm, __u64 now)
{
	return !thread->lock_chain.paused_at && !thread->gvl_chain.paused_at &&
	       (storm->class == CAUSE_GVL ||
		(!thread->loop.left_at && now >= thread->slow_holder_until));
}

__noinline int follow_storm(struct watched_thread *thread, __u32 tid, __u32 phase, __u64 clock,
			    __u64 now)
{
	if (!thread)
		return 0;

	struct storm *storm = storm_of(thread);

	if (phase == PHASE_BLOCKED && has_signature(&thread->signature)) {
		__u64 ns = elapsed(thread->blocked_at, now);
		bool is_brief = ns < brief_ns(&thread->cause) &&
				!stall_in(elapsed(thread->woken_at ?: now, now));

		if (thread->cause.class == CAUSE_FUTEX && thread->cause.address)
			credit_lock(thread->lock_index,
				    is_brief ? (__s64)ns : -LONG_WAIT_DEBIT * (__s64)ns);
		thread->brief_blocks = is_brief ? thread->brief_blocks + 1 : 0;
		if (!storm && thread->brief_blocks >= MIN_SCORE)
			storm = claim_place(thread, tid, now);
		if (storm) {
			storm->used_at = now;
			score_block(storm, thread, is_brief);
		}
	}

	bool may_skip = is_skipped(thread->who.image);

	if (may_skip && !storm)
		storm = claim_place(thread, tid, now);
	if (!storm)
		return 0;
	storm->has_cause = storm->score >= MIN_SCORE && has_nothing_open(thread, storm, now) &&
			   !quiet_process_of(thread->who.image);
	if (!storm->has_cause && !may_skip)
		return 0;
	storm->used_at = now;
	storm->clock_offset = now - clock;
	storm->has_silent_gvl = thread->has_silent_gvl && !may_skip;
	storm->is_on = 1;
	return 0;
}
