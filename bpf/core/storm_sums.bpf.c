/* Takes over what the fast path has summed, and the stretch that it has left open. */
#include "core/counters.h"
#include "core/event_loop.h"
#include "core/storm.h"

/* Takes up to `most` out of a sum to which another CPU may be adding. */
static __always_inline __u64 take_from(__u64 *sum, __u64 most)
{
	__u64 ns = READ_ONCE(*sum);

	ns = ns < most ? ns : most;
	__sync_fetch_and_add(sum, -ns);
	return ns;
}

/* Not inlined, so that the verifier walks its search once. */
__noinline int count_fast_waits(struct watched_thread *thread, struct storm_cause *known,
				__u64 index, __u32 epoch)
{
	barrier_var(index);
	if (!thread || !known || index >= STORM_SUMS || !READ_ONCE(known->sums[index]))
		return 0;

	__u64 sum = __sync_lock_test_and_set(&known->sums[index], 0);
	__u64 ns = sum % ONE_BLOCK, blocks = sum / ONE_BLOCK;
	const struct counter_key key = {
		.cause = known->cause,
		.image = thread->who.image,
		.thread = thread->who.serial,
		.type = COUNTER_WAIT,
		.bucket = index == UNFINISHED_SUM ? 0 : index,
	};
	union kernel_counter *counter = blocks ? find_counter(&key, epoch) : NULL;
	__u64 runnable_ns = take_from(&known->runnable_ns, ns);
	__u64 stalled_ns = take_from(&known->stalled_ns, runnable_ns);

	if (!counter) {
		thread->times.overflow_ns += ns;
		return 0;
	}
	counter->wait.ns += ns;
	counter->wait.runnable_ns += runnable_ns;
	counter->wait.stalled_ns += stalled_ns;
	counter->wait.longest_ns = later(counter->wait.longest_ns, ns / blocks);
	counter->wait.ended += blocks;
	if (index != UNFINISHED_SUM) {
		counter->wait.finished += blocks;
		counter->wait.finished_ns += ns;
	}
	return 0;
}

__noinline int count_fast_blame(struct watched_thread *thread, struct storm_cause *known,
				__u32 epoch)
{
	if (!thread || !known || !READ_ONCE(known->blame_ns))
		return 0;

	__u64 ns = __sync_lock_test_and_set(&known->blame_ns, 0);
	const struct counter_key key = {
		.cause = {.class = CAUSE_GVL, .address = known->cause.address},
		.image = thread->who.image,
		.thread = thread->who.serial,
		.type = COUNTER_BLAME,
	};
	union kernel_counter *counter = find_counter(&key, epoch);

	if (counter)
		counter->blame.ns += ns;
	return 0;
}

__noinline int count_cause(struct watched_thread *thread, struct storm_cause *known, __u32 epoch)
{
	if (!known || !any_sum(known))
		return 0;
	for (__u64 index = 0; index < STORM_SUMS; index++)
		count_fast_waits(thread, known, index, epoch);
	return count_fast_blame(thread, known, epoch);
}

__noinline int count_storm(struct watched_thread *thread, __u32 epoch)
{
	struct storm *storm = thread ? storm_of(thread) : NULL;

	if (!storm)
		return 0;
	for (__u64 index = 0; index < STORM_CAUSES; index++)
		count_cause(thread, storm_cause_at(storm, index), epoch);
	if (READ_ONCE(storm->skipped_ns))
		__sync_fetch_and_add(&thread->times.overflow_ns,
				     __sync_lock_test_and_set(&storm->skipped_ns, 0));
	return 0;
}

static __always_inline void note_fast_delay(struct delay *delay, struct unnoted_delay *unnoted,
					    __u64 clock_offset)
{
	__u64 end = unnoted->latest_end + clock_offset;

	if (!unnoted->ns)
		return;
	note_delay(delay, end - unnoted->latest_ns, end);
	delay->earlier_ns += elapsed(unnoted->latest_ns, unnoted->ns);
	unnoted->ns = 0;
}

__noinline int note_fast_waits(struct watched_thread *thread)
{
	struct storm *storm = thread ? storm_of(thread) : NULL;

	if (!storm)
		return 0;
	note_fast_delay(&thread->gvl_delay, &storm->gvl_delay, storm->clock_offset);
	note_fast_delay(&thread->cpu_delay, &storm->cpu_delay, storm->clock_offset);
	if (!storm->other_delay.ns)
		return 0;

	const struct wait_cause *cause = &storm_cause_at(storm, storm->other_cause)->cause;
	__u64 end = storm->other_delay.latest_end + storm->clock_offset;

	if (!thread->other_may_repeat || !is_same_cause(&thread->other_cause, cause))
		thread->other_start = end - storm->other_delay.ns;
	thread->other_cause = *cause;
	thread->other_end = end;
	thread->other_may_repeat = 1;
	storm->other_delay.ns = 0;
	return 0;
}

/* Not inlined, so that the verifier walks it once. */
__noinline int credit_fast_waits(struct storm_cause *known)
{
	if (known && known->uncredited_ns) {
		credit_lock(known->lock_index, known->uncredited_ns);
		known->uncredited_ns = 0;
	}
	return 0;
}

/* Takes the time off its CPU out of what the thread's own state has as running. */
__noinline int catch_up(struct watched_thread *thread, struct storm *storm, __u64 now)
{
	if (!thread || !storm || !storm->off_ns)
		return 0;

	__u32 blocks = storm->blocks;

	for (__u64 index = 0; storm->has_lock && index < STORM_CAUSES; index++)
		credit_fast_waits(storm_cause_at(storm, index));
	note_fast_waits(thread);
	thread->times.preempted_ns += storm->preempted_ns;
	thread->times.stalled_ns += storm->stalled_ns;
	thread->times.burst_ns += storm->burst_ns;
	/* In this order, a sweep meanwhile only leaves out some running, which the next one has. */
	WRITE_ONCE(thread->since, thread->since + storm->off_ns);
	keep_order();
	storm->off_ns = storm->preempted_ns = storm->stalled_ns = storm->burst_ns = 0;
	if (!storm->has_skipped)
		score_thread(thread, blocks + 1LL);
	if (!blocks)
		return 0;
	thread->wait += blocks;
	thread->gvl_chain.address = 0;
	if (storm->has_other_block || storm->has_skipped) {
		thread->lock_chain.address = 0;
		thread->silent_since = 0;
		thread->running_ns_at_block =
			thread->times.running_ns + elapsed(thread->since, now);
	}
	storm->blocks = storm->has_skipped = storm->has_other_block = 0;
	return 0;
}

/* As the slow path would have begun it. */
__noinline int begin_block(struct watched_thread *thread, struct storm *storm, __u64 start,
			   __u64 queued_ns, const struct wait_cause *seen)
{
	if (!thread || !storm)
		return 0;

	struct storm_cause *known = storm_cause_at(storm, storm->latest_cause);

	thread->cause = known->cause;
	thread->signature.call = known->call;
	thread->signature.witness = known->witness;
	thread->signature.witness_value = known->witness_value;
	/* Registers only suggest what a runtime waits for. User space finds out, if it is a hang.
	 */
	if (seen && known->cause.class == CAUSE_RUNTIME_CALL) {
		thread->cause = *seen;
		thread->signature.call = 0;
	}
	/* A long call may come from another function than the brief ones. */
	if (known->cause.class == CAUSE_RUNTIME_CALL && known->kind == STORM_CALL &&
	    known->cause.syscall != __NR_futex)
		known->score = AMBIGUOUS_SCORE;
	thread->awaited_descriptor = known->awaited_descriptor;
	thread->is_detour = storm->stretch == STRETCH_DETOUR;
	thread->wait++;
	thread->blocked_at = thread->wait_start = start;
	thread->woken_at = thread->carried_ns = thread->keeps_place = 0;
	if (storm->is_loop && known->kind != STORM_OWN_POLL && !thread->loop.left_at)
		begin_absence(thread, queued_ns, start);

	struct wait_chain *chain = chain_of(thread);

	if (known->kind != STORM_GVL)
		thread->gvl_chain.address = 0;
	chain->address = thread->cause.address;
	chain->start = start;
	chain->running_ns = thread->times.running_ns;
	if (known->kind == STORM_GVL)
		__sync_fetch_and_add(&lock_at(known->lock_index)->queue, -1);
	if (thread->cause.address)
		join_queue(thread, start);
	return 0;
}

__noinline int take_over_storm(struct watched_thread *thread, __u64 cpu_time, __u64 queued_ns,
			       __u64 now, const struct wait_cause *seen)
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
		begin_block(thread, storm, start, queued_ns, seen);
	else if (storm->keeps_gvl)
		thread->held_gvl = storm->causes[0].cause.address;
	keep_order();
	WRITE_ONCE(thread->since, start);
	WRITE_ONCE(thread->phase,
		   storm->stretch == STRETCH_PREEMPTED ? PHASE_RUNNABLE : PHASE_BLOCKED);
	return 1;
}
