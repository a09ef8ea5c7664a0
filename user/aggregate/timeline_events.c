#include "aggregate/timeline_events.h"

#include "aggregate/blocked_times.h"
#include "aggregate/timeline.h"

/* A shorter delay after a wake-up is not worth a span of its own. */
#define MIN_RUNNABLE_NS 250000
/* For a holder that was seen running. */
#define MIN_POOL_HOLD_NS 100000

struct timeline_events *timeline_events_new(void)
{
	struct timeline_events *timeline_events = g_new(struct timeline_events, 1);

	*timeline_events =
		(struct timeline_events){array_new(sizeof(struct span), NULL), MAX_STACKS,
					 cost_table_new(&timeline_events->stack_budget)};
	return timeline_events;
}

void timeline_events_free(struct timeline_events *timeline_events)
{
	g_array_unref(timeline_events->spans);
	cost_table_free(timeline_events->in_idle);
	g_free(timeline_events);
}

static void add(struct process_state *process_state, struct span span)
{
	span.thread = interval_thread(process_state, span.thread)->thread->id;
	span.ns = span.end - span.start;
	if (span.end > span.start)
		g_array_append_val(process_state->totals->timeline_events->spans, span);
}

/* With no hand-over, a wait has timed out, or goes on, behind the holder that a sweep saw. */
static void add_seen_hold(struct process_state *process_state, const struct lock_record *lock,
			  struct span wait, uint64_t now)
{
	thread_id holder = lock->seen_holder.thread;

	if (wait.kind == WAIT_LOCK && holder && holder != wait.thread &&
	    lock->handed_over_at != now)
		add(process_state,
		    (struct span){wait.start, wait.end, .lock = wait.lock, .thread = holder,
				  .kind = wait.kind, .is_hold = true});
}

/* As add_wait() does with its time. */
void timeline_events_add_span(struct process_state *process_state, const struct timed_span *timed,
			      uint64_t now)
{
	const struct lock_record *lock = process_state_lock(process_state, timed->of.lock);
	const struct thread_record *thread = process_state_thread(process_state, timed->of.thread);
	struct span span = {timed->start, timed->end, .thread = thread->id, .kind = timed->kind,
			    .goes_on = timed->goes_on};

	if (timed->is_hold && !lock)
		return;
	if (lock) {
		span.lock = timed->of.lock;
		span.kind = lock->identity.kind;
		span.is_hold = timed->is_hold;
		add(process_state, span);
		if (!timed->is_hold)
			add_seen_hold(process_state, lock, span, now);
		return;
	}
	span.kind = timed->of.lock				? WAIT_UNKNOWN
		    : is_span_behind_lock(process_state, timed) ? WAIT_LOCK
								: timed->kind;
	span.end = timed->woken_at;
	add(process_state, span);
	if (timed->end - timed->woken_at >= MIN_RUNNABLE_NS)
		add(process_state, (struct span){timed->woken_at, timed->end, .thread = thread->id,
						 .kind = WAIT_CPU});
}

/* 0 if it is unknown, or exited before it was watched. */
static thread_id holder_of(const struct process_state *process_state, const struct holder *holder)
{
	if (holder->status != HOLDER_EXITED || !holder->recorded_tid)
		return holder->status == HOLDER_ALIVE ? holder->thread : 0;
	for_each_value(const struct thread_record, thread, process_state->threads)
		if (thread->exited && thread->inner_tid == holder->recorded_tid)
			return thread->id;
	return 0;
}

/* A pool has no hand-overs. A holder has had its connection at least since it blocked. */
static void add_pool_holds(struct process_state *process_state, const struct pool_facts *pool)
{
	uint64_t now = process_state->swept_at;

	if (!process_state_lock(process_state, pool->address))
		return;
	for_each_element(const struct thread_activity, holder, pool->holders) {
		double ns = CLAMP(holder->age_seconds * NS_PER_SECOND, MIN_POOL_HOLD_NS,
				  (double)INT64_MAX);

		if (holder->thread)
			add(process_state,
			    (struct span){now - MIN((uint64_t)ns, now), now, .lock = pool->address,
					  .thread = holder->thread, .kind = WAIT_POOL,
					  .is_hold = true});
	}
}

/* No hand-over has ended these holds, and perhaps none ever will. */
void timeline_events_add_open_holds(struct process_state *process_state)
{
	g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
	uint64_t now = process_state->swept_at;

	if (process_state->facts.servers)
		for_each_element(const struct pool_facts, pool, process_state->facts.servers->pools)
			add_pool_holds(process_state, pool);
	for_each_value(const struct tracked_wait, tracked, process_state->open_waits) {
		const struct open_wait *wait = &tracked->wait;
		enum wait_kind kind = process_state_lock(process_state, wait->lock)->identity.kind;
		uint64_t unblamed_ns = (uint64_t)(wait->unblamed_seconds * NS_PER_SECOND);
		uint64_t start = now - MIN(unblamed_ns, now);

		/* The GVL may have gone round between two sweeps, unless its holder is asleep. */
		if (wait->confirmed &&
		    (kind == WAIT_LOCK || wait->holder_activity != ACTIVITY_RUNNING) &&
		    process_state_lock(process_state, wait->lock)->handed_over_at < now)
			start = MIN(start, process_state->totals->started_at);

		thread_id holder = start < now && g_hash_table_add(done, NUMBER_KEY(wait->lock))
					   ? holder_of(process_state, &wait->holder)
					   : 0;

		if (holder)
			add(process_state,
			    (struct span){start, now, .lock = wait->lock, .thread = holder,
					  .kind = kind, .is_hold = true});
	}
}
