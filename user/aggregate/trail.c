/* What a page keeps for a timeline: when each wait and hold was, and where threads idled. */
#include "aggregate/ledger_private.h"

/* A shorter delay after a wake-up is not worth an interval of its own. */
#define MIN_RUNNABLE_NS 250000

void ledger_count_timelines(struct ledger *ledger, int change)
{
	ledger->timelines += change;
}

bool ledger_has_timeline(const struct ledger *ledger)
{
	return ledger->timelines > 0;
}

struct trail *trail_new(void)
{
	struct trail *trail = g_new(struct trail, 1);

	*trail = (struct trail){array_new(sizeof(struct interval), NULL), MAX_STACKS,
				cost_table_new(&trail->stack_budget)};
	return trail;
}

void trail_free(struct trail *trail)
{
	g_array_unref(trail->intervals);
	cost_table_free(trail->in_idle);
	g_free(trail);
}

static void add(struct ledger *ledger, struct interval interval)
{
	interval.thread = page_thread(ledger, interval.thread)->thread->id;
	interval.ns = interval.end - interval.start;
	if (interval.end > interval.start)
		g_array_append_val(ledger->page->trail->intervals, interval);
}

/* With no hand-over, a wait has timed out, or goes on, behind the holder that a sweep saw. */
static void add_seen_hold(struct ledger *ledger, const struct lock_record *lock,
			  struct interval wait, uint64_t now)
{
	thread_id holder = lock->seen_holder.thread;

	if (wait.kind == WAIT_LOCK && holder && holder != wait.thread &&
	    lock->handed_over_at != now)
		add(ledger,
		    (struct interval){wait.start, wait.end, .lock = wait.lock, .thread = holder,
				      .kind = wait.kind, .is_hold = true});
}

/* As add_wait() does with its time. */
void trail_add_interval(struct ledger *ledger, const struct timed_interval *timed, uint64_t now)
{
	const struct lock_record *lock = ledger_lock(ledger, timed->of.lock);
	const struct thread_record *thread = ledger_thread(ledger, timed->of.thread);
	struct interval interval = {timed->start, timed->end, .thread = thread->id,
				    .kind = timed->kind, .goes_on = timed->goes_on};

	if (timed->is_hold && (!lock || lock->leader))
		return;
	if (timed->is_hold || (lock && !is_following(thread, lock, timed->wait, timed->of.stack))) {
		interval.lock = timed->of.lock;
		interval.kind = lock->identity.kind;
		interval.is_hold = timed->is_hold;
		add(ledger, interval);
		if (!timed->is_hold)
			add_seen_hold(ledger, lock, interval, now);
		return;
	}
	interval.kind = lock ? WAIT_IDLE : timed->kind == WAIT_LOCK ? WAIT_UNKNOWN : timed->kind;
	interval.end = timed->woken_at;
	add(ledger, interval);
	if (timed->end - timed->woken_at >= MIN_RUNNABLE_NS)
		add(ledger, (struct interval){timed->woken_at, timed->end, .thread = thread->id,
					      .kind = WAIT_CPU});
}

/* 0 if it is unknown, or exited before it was watched. */
static thread_id holder_of(const struct ledger *ledger, const struct holder *holder)
{
	if (holder->status != HOLDER_EXITED || !holder->recorded_tid)
		return holder->status == HOLDER_ALIVE ? holder->thread : 0;
	for_each_value(const struct thread_record, thread, ledger->threads)
		if (thread->exited && thread->inner_tid == holder->recorded_tid)
			return thread->id;
	return 0;
}

/* No hand-over has ended these holds, and perhaps none ever will. */
void trail_add_open_holds(struct ledger *ledger)
{
	g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
	uint64_t now = ledger->swept_at;

	for_each_value(const struct tracked_wait, tracked, ledger->open_waits) {
		const struct open_wait *wait = &tracked->wait;
		enum wait_kind kind = ledger_lock(ledger, wait->lock)->identity.kind;
		uint64_t unblamed_ns = (uint64_t)(wait->unblamed_seconds * NS_PER_SECOND);
		uint64_t start = now - MIN(unblamed_ns, now);

		/* The GVL may have gone round between two sweeps, unless its holder is asleep. */
		if (wait->confirmed &&
		    (kind == WAIT_LOCK || wait->holder_activity != ACTIVITY_RUNNING) &&
		    ledger_lock(ledger, wait->lock)->handed_over_at < now)
			start = MIN(start, ledger->page->started_at);

		thread_id holder = start < now && g_hash_table_add(done, NUMBER_KEY(wait->lock))
					   ? holder_of(ledger, &wait->holder)
					   : 0;

		if (holder)
			add(ledger,
			    (struct interval){start, now, .lock = wait->lock, .thread = holder,
					      .kind = kind, .is_hold = true});
	}
}
