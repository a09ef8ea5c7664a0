/*
 * Keeps a few samples a second of each process and topic, for the daemon. A sample's chance is in
 * proportion to its weight, and its weight rises to match, so the split stays unbiased.
 */
#pragma once

#include "core/quiet.h"

#define RATE_LIMIT_NS 1000000000ULL
/* Enough for a hundred holders' stacks in the daemon's window. */
#define BLAMES_KEPT 8
/* The GVL always has a holder, so a busy server pays for these all the time. */
#define GVL_HOLDERS_KEPT 4
#define OTHERS_KEPT 2
#define RUNNING_KEPT 1
/* Less than that window, so that each thread in a finding has a stack of its own. */
#define THREAD_UNSAMPLED_NS 12000000000ULL
/* Of a backed-off process's samples, one in this many is kept besides. */
#define QUIET_SAMPLE_ODDS 16
/* Processes that fall in one slot share a quota. */
#define RATE_LIMIT_SLOTS 1024

struct offered_weight {
	__u64 since;
	__u64 now;
	__u64 before;
};

static struct offered_weight offered_weights[RATE_LIMIT_SLOTS][TOPIC_COUNT];

static __always_inline bool is_long_away(const struct watched_thread *thread, __u64 now)
{
	return thread->loop.left_at && now - thread->loop.left_at > MIN_ABSENCE_NS / 2;
}

static __always_inline __u64 topic_of(const struct watched_thread *thread,
				      const struct sample_request *request)
{
	if (request->reason == SAMPLE_HAND_OVER)
		return TOPIC_BLAME;
	if (request->reason == SAMPLE_LINE)
		return TOPIC_LINE;
	if (request->reason == SAMPLE_GVL_HOLDER || thread->held_gvl)
		return TOPIC_GVL_HOLDER;
	if (request->cause.address)
		return request->cause.class == CAUSE_GVL ? TOPIC_GVL_WAIT : TOPIC_LOCK_WAIT;
	if (request->now < thread->slow_holder_until)
		return TOPIC_HOLD;
	if (request->was_slow || is_long_away(thread, request->now))
		return TOPIC_SLOW_CALL;
	return request->reason == SAMPLE_RUNNING ? TOPIC_RUNNING : TOPIC_OTHER;
}

/* Returns the weight from which a sample is always kept. CPUs may race: it is only a rate. */
static __always_inline __u64 offer(struct offered_weight *offered, __u64 weight, __u64 kept,
				   __u64 now)
{
	if (now - offered->since > RATE_LIMIT_NS) {
		offered->before = now - offered->since < 2 * RATE_LIMIT_NS ? offered->now : 0;
		offered->since = now;
		offered->now = 0;
	}
	offered->now += weight;
	return later(offered->now, offered->before) / kept;
}

/* Trouble with a lock ends a backoff. Other futexes, sleeps and epoll sets are idle waits. */
static __always_inline bool is_kept_of_quiet(struct sample_request *request)
{
	const struct wait_cause *cause = &request->cause;

	if (cause->address || cause->class == CAUSE_FUTEX ||
	    (cause->class == CAUSE_SYSCALL &&
	     (cause->syscall == __NR_clock_nanosleep || IS_EPOLL_WAIT(cause->syscall))) ||
	    random_below(QUIET_SAMPLE_ODDS, ~request->now))
		return false;
	request->weight *= QUIET_SAMPLE_ODDS;
	return true;
}

static __always_inline bool passes_rate_limit(const struct watched_thread *thread,
					      struct sample_request *request)
{
	__u64 topic = topic_of(thread, request), now = request->now;

	barrier_var(topic);
	if (!READ_ONCE(control.rate_limit) || request->is_needed || topic >= TOPIC_COUNT)
		return true;

	__u64 kept = topic == TOPIC_BLAME	 ? BLAMES_KEPT
		     : topic == TOPIC_GVL_HOLDER ? GVL_HOLDERS_KEPT
		     : topic == TOPIC_RUNNING	 ? RUNNING_KEPT
						 : OTHERS_KEPT;
	__u64 weight = request->weight ?: 1;
	__u64 certain = offer(&offered_weights[thread->who.image % RATE_LIMIT_SLOTS][topic], weight,
			      kept, now) *
			READ_ONCE(control.rate_limit);
	bool is_overdue =
		topic < TOPIC_OTHER && now - thread->topic_kept_at[topic] > THREAD_UNSAMPLED_NS;
	/* Only the two together show a culprit that left the stack by a tail call. */
	bool ends_sampled_hold =
		topic == TOPIC_BLAME && thread->topic_kept_at[TOPIC_HOLD] >= request->since;

	if (weight < certain && !is_overdue && !ends_sampled_hold) {
		if (mix(mix(topic + 1, now), 0) % certain >= weight)
			return false;
		request->weight = certain;
	}
	return !quiet_process_of(thread->who.image) || is_kept_of_quiet(request);
}

/* Only for a sample that was sent and shows something: the next sure one is a long way off. */
static __always_inline void note_kept(struct watched_thread *thread,
				      const struct sample_request *request)
{
	__u64 topic = topic_of(thread, request);

	barrier_var(topic);
	if (topic < TOPIC_COUNT && !request->is_needed)
		thread->topic_kept_at[topic] = request->now;
}
