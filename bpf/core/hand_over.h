/* Blames the current thread for the waiting on a lock that it has let go of. */
#pragma once

#include "core/counters.h"
#include "core/hold.h"
#include "core/lock_queue.h"
#include "core/sample.h"
#include "core/spans.h"
#include "core/storm.h"

/* A hold of this length always gives a stack, and a shorter one in proportion. */
#define HOLD_SAMPLE_NS 5000000
#define SLOW_HOLD_NS 1000000
#define SLOW_HOLDER_WATCH_NS 1000000000

/* `delayed` is the thousandths of the hold in which it lacked a CPU or the GVL. */
static __always_inline void choose_sample(struct watched_thread *holder,
					  const struct wait_cause *cause,
					  const struct hand_over *settled, __u64 delayed, __u64 now)
{
	__u64 certain_ns = settled->waiters * HOLD_SAMPLE_NS;
	bool chosen = settled->waited_ns >= certain_ns ||
		      random_below(HOLD_SAMPLE_NS, now) * settled->waiters < settled->waited_ns;

	/* A thread's first hand-over is sampled too, so that a small share still has a stack. */
	if (!chosen && holder->sampled_hand_over)
		return;

	holder->hand_over_sample = (struct sample_request){
		.reason = SAMPLE_HAND_OVER,
		.weight = chosen ? later(settled->waited_ns, certain_ns) : settled->waited_ns + 1,
		.cause = *cause,
		.held_while_blocked = block_in_hold(holder, cause->address, settled->since, now),
		.since = settled->since,
		.now = now,
	};

	if (!chosen ||
	    elapsed(settled->since, now) / PER_MILLE * elapsed(delayed, PER_MILLE) < SLOW_HOLD_NS)
		return;
	holder->slow_holder_until = now + SLOW_HOLDER_WATCH_NS;
	if (holder->hand_over_sample.held_while_blocked != HOLD_NOT_BLOCKED)
		holder->blocked_holder_until = holder->slow_holder_until;
}

/* Returns true if that took a waiter out of the queue. Call sample_hand_over next. */
static __always_inline bool hand_over(struct watched_thread *holder, const struct wait_cause *cause,
				      __u32 lock_index, __u64 now)
{
	const struct counter_key key = {
		.cause = *cause,
		.image = holder->who.image,
		.thread = holder->who.serial,
		.type = COUNTER_BLAME,
	};
	struct hand_over settled;

	if (!settle_queue(lock_index, now, &settled))
		return false;

	__u64 weight =
		hand_over_weight(key.image, lock_at(lock_index), elapsed(settled.since, now));

	if (!weight)
		return true;
	settled.waited_ns *= weight;
	if (holder->storm_tid)
		note_fast_waits(holder);

	union kernel_counter *counter = find_counter(&key, control.epoch);
	__u64 thousandth = settled.waited_ns / PER_MILLE;
	__u64 stalled = delayed_share(&holder->cpu_delay, holder->hold_mark, settled.since, now);
	__u64 without_gvl =
		delayed_share(&holder->gvl_delay, holder->hold_mark, settled.since, now);

	if (counter) {
		counter->blame.ns += settled.waited_ns;
		counter->blame.hand_overs += weight;
		counter->blame.stalled_ns += thousandth * stalled;
		counter->blame.gvl_ns += thousandth * without_gvl;
	}
	log_span(holder, &key.cause, SPAN_HOLD, settled.since, now);
	choose_sample(holder, &key.cause, &settled, stalled + without_gvl, now);
	forget_history(holder, now);
	if (key.cause.class == CAUSE_RUNTIME_LOCK)
		holder->released_runtime_lock = key.cause.address;
	return true;
}

/* A step of its own, since BPF's stack has no room for it inside a runtime's walk. */
static __always_inline void sample_hand_over(struct watched_thread *holder)
{
	if (holder->hand_over_sample.weight && send_sample(holder, &holder->hand_over_sample))
		holder->sampled_hand_over = 1;
	holder->hand_over_sample.weight = 0;
}
