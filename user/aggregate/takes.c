/* What the lock probe adds: where a holder took its lock, and how often the lock is taken. */
#include "aggregate/ledger_private.h"

#define MAX_TAKES 32

static void take_clear(void *take)
{
	stack_unref(((struct take_record *)take)->stack);
}

void add_take(struct ledger *ledger, const struct take *take)
{
	struct lock_record *lock = ledger_lock(ledger, take->of.lock);

	if (!lock || !take->of.stack)
		return;
	ledger->page->probes |= PROBE_LOCK;
	lock->takes = lock->takes ?: array_new(sizeof(struct take_record), take_clear);
	for (guint i = lock->takes->len; i-- > 0;) {
		const struct take_record *old = &g_array_index(lock->takes, struct take_record, i);

		if (i + 1 >= MAX_TAKES ||
		    (old->thread == take->of.thread && stack_equal(old->stack, take->of.stack)))
			g_array_remove_index(lock->takes, i);
	}
	g_array_prepend_vals(
		lock->takes,
		&(struct take_record){stack_ref(take->of.stack), take->of.thread, take->time, 0},
		1);
}

static void note_seen(struct ledger *ledger, const struct lock_record *lock,
		      const struct take_news *news)
{
	if (!lock || !lock->takes)
		return;
	for_each_element(struct take_record, take, lock->takes) {
		const struct thread_record *thread =
			g_hash_table_lookup(ledger->threads, NUMBER_KEY(take->thread));

		if (thread && thread->tid == news->tid && take->time >= news->since)
			take->probed_until = MAX(take->probed_until, news->until);
	}
}

void add_take_news(struct ledger *ledger, const struct take_news *news)
{
	const struct lock_record *lock = ledger_lock(ledger, news->lock);

	if (news->kind == TAKES_REFUSED) {
		ledger->lock_probe_problem = news->problem;
	} else if (news->kind == TAKES_SEEN && news->lock) {
		note_seen(ledger, lock, news);
	} else if (news->kind == TAKES_SEEN) {
		for_each_value(const struct lock_record, any, ledger->locks)
			note_seen(ledger, any, news);
	} else if (lock) {
		struct take_rates *rates = &account_lock(ledger->page, &lock->identity)->takes;

		ledger->page->probes |= PROBE_LOCK;
		rates->sum += MAX(news->per_second, 0);
		*(news->per_second < 0 ? &rates->uncounted : &rates->counted) += 1;
	}
}

/* Its latest call, unless it could have made another while the probe was away. */
static struct stack *stuck_holder_took(const GArray *takes, const struct tracked_wait *tracked)
{
	for_each_element(const struct take_record, take, takes)
		if (take->thread == tracked->wait.holder.thread)
			return take->probed_until >= tracked->wait_start ? take->stack : NULL;
	return NULL;
}

static size_t shared_callers(const struct stack *a, const struct stack *b)
{
	size_t count = 0;

	while (count < MIN(a->depth, b->depth) &&
	       frame_method(a->frames[a->depth - 1 - count]) ==
		       frame_method(b->frames[b->depth - 1 - count]))
		count++;
	return count;
}

/*
 * The call that shares most callers with the holder's stack. Another thread's will do if it was
 * made in a method that the holder is in, since a server's threads all run the same code.
 */
static struct stack *holder_took(const GArray *takes, const struct cost *holder)
{
	struct stack *best = NULL;
	size_t best_score = 0;

	for_each_element(const struct take_record, take, takes) {
		size_t shared = shared_callers(take->stack, holder->stack);
		bool is_inside = stack_shares_lock_site(take->stack, holder->stack);
		size_t score = 2 * (shared + is_inside) + (take->thread == holder->thread);

		if ((is_inside || take->thread == holder->thread) && score > best_score) {
			best = take->stack;
			best_score = score;
		}
	}
	return best;
}

static struct stack *taken_at(const struct ledger *ledger, const struct lock_snapshot *lock)
{
	const struct lock_record *record = ledger_lock(ledger, lock->identity.address);
	const struct tracked_wait *stuck = NULL;
	const struct cost *costliest = (const struct cost *)(void *)lock->holders->data;

	if (!record || !record->takes)
		return NULL;
	for_each_value(const struct tracked_wait, tracked, ledger->open_waits)
		if (tracked->wait.lock == lock->identity.address && tracked->wait.confirmed &&
		    (!stuck || tracked->wait_start < stuck->wait_start))
			stuck = tracked;
	if (stuck)
		return stuck_holder_took(record->takes, stuck);
	return lock->holders->len && costliest->stack ? holder_took(record->takes, costliest)
						      : NULL;
}

void describe_takes(struct process_snapshot *process, const struct ledger *ledger,
		    const struct account *account)
{
	if (ledger->lock_probe_problem && !ledger->exited)
		process_facts_limit(&process->facts,
				    "The lock probe could not attach (%s), so where a lock was "
				    "taken may not be "
				    "shown. See `waitwho doctor`.",
				    breakpoint_problem_text(ledger->lock_probe_problem));
	for_each_element(struct lock_snapshot, lock, process->locks) {
		const struct lock_sums *sums =
			g_hash_table_lookup(account->locks, NUMBER_KEY(lock->identity.address));

		lock->taken_at = stack_ref(taken_at(ledger, lock));
		/* The watches that could not tell were the fastest, so the rest would mislead. */
		if (sums->takes.counted > sums->takes.uncounted)
			lock->acquisitions_per_second = sums->takes.sum / sums->takes.counted;
	}
}
