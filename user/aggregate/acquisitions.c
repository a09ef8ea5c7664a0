#include "aggregate/acquisitions.h"

#define MAX_ACQUISITIONS 32

static void acquisition_clear(void *acquisition)
{
	stack_unref(((struct acquisition_record *)acquisition)->stack);
}

void add_acquisition(struct process_state *process_state, const struct acquisition *acquisition)
{
	struct lock_record *lock = process_state_lock(process_state, acquisition->of.lock);

	if (!lock || !acquisition->of.stack)
		return;
	process_state->totals->probes |= PROBE_LOCK;
	lock->acquisitions =
		lock->acquisitions
			?: array_new(sizeof(struct acquisition_record), acquisition_clear);
	for (guint i = lock->acquisitions->len; i-- > 0;) {
		const struct acquisition_record *old =
			&g_array_index(lock->acquisitions, struct acquisition_record, i);

		if (i + 1 >= MAX_ACQUISITIONS || (old->thread == acquisition->of.thread &&
						  stack_equal(old->stack, acquisition->of.stack)))
			g_array_remove_index(lock->acquisitions, i);
	}
	g_array_prepend_vals(lock->acquisitions,
			     &(struct acquisition_record){stack_ref(acquisition->of.stack),
							  acquisition->of.thread, acquisition->time,
							  0},
			     1);
}

static void note_seen(struct process_state *process_state, const struct lock_record *lock,
		      const struct lock_probe_result *news)
{
	if (!lock || !lock->acquisitions)
		return;
	for_each_element(struct acquisition_record, acquisition, lock->acquisitions) {
		const struct thread_record *thread = g_hash_table_lookup(
			process_state->threads, NUMBER_KEY(acquisition->thread));

		if (thread && thread->tid == news->tid && acquisition->time >= news->since)
			acquisition->probed_until = MAX(acquisition->probed_until, news->until);
	}
}

void add_lock_probe_result(struct process_state *process_state,
			   const struct lock_probe_result *news)
{
	const struct lock_record *lock = process_state_lock(process_state, news->lock);

	if (news->kind == ACQUISITIONS_REFUSED) {
		process_state->lock_probe_problem = news->problem;
	} else if (news->kind == ACQUISITIONS_SEEN && news->lock) {
		note_seen(process_state, lock, news);
	} else if (news->kind == ACQUISITIONS_SEEN) {
		for_each_value(const struct lock_record, any, process_state->locks)
			note_seen(process_state, any, news);
	} else if (lock) {
		struct acquisition_rates *rates =
			&totals_lock(process_state->totals, &lock->identity)->acquisitions;

		process_state->totals->probes |= PROBE_LOCK;
		rates->sum += MAX(news->per_second, 0);
		*(news->per_second < 0 ? &rates->uncounted : &rates->counted) += 1;
	}
}

/* Its latest call, unless it could have made another while the probe was away. */
static struct stack *stuck_holder_took(const GArray *acquisitions,
				       const struct tracked_wait *tracked)
{
	for_each_element(const struct acquisition_record, acquisition, acquisitions)
		if (acquisition->thread == tracked->wait.holder.thread)
			return acquisition->probed_until >= tracked->wait_start ? acquisition->stack
										: NULL;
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
static struct stack *holder_took(const GArray *acquisitions, const struct cost *holder)
{
	struct stack *best = NULL;
	size_t best_score = 0;

	for_each_element(const struct acquisition_record, acquisition, acquisitions) {
		size_t shared = shared_callers(acquisition->stack, holder->stack);
		bool is_inside = stack_shares_lock_site(acquisition->stack, holder->stack);
		size_t score = 2 * (shared + is_inside) + (acquisition->thread == holder->thread);

		if ((is_inside || acquisition->thread == holder->thread) && score > best_score) {
			best = acquisition->stack;
			best_score = score;
		}
	}
	return best;
}

static struct stack *taken_at(const struct process_state *process_state,
			      const struct lock_snapshot *lock)
{
	const struct lock_record *record =
		process_state_lock(process_state, lock->identity.address);
	const struct tracked_wait *stuck = NULL;
	const struct cost *costliest = (const struct cost *)(void *)lock->holders->data;

	if (!record || !record->acquisitions)
		return NULL;
	for_each_value(const struct tracked_wait, tracked, process_state->open_waits)
		if (tracked->wait.lock == lock->identity.address && tracked->wait.confirmed &&
		    (!stuck || tracked->wait_start < stuck->wait_start))
			stuck = tracked;
	if (stuck)
		return stuck_holder_took(record->acquisitions, stuck);
	return lock->holders->len && costliest->stack ? holder_took(record->acquisitions, costliest)
						      : NULL;
}

void describe_acquisitions(struct process_snapshot *process,
			   const struct process_state *process_state, const struct totals *totals)
{
	if (process_state->lock_probe_problem && !process_state->exited)
		process_facts_limit(&process->facts,
				    "The lock probe could not attach (%s), so where a lock was "
				    "taken may not be "
				    "shown. See `waitwho doctor`.",
				    breakpoint_problem_text(process_state->lock_probe_problem));
	for_each_element(struct lock_snapshot, lock, process->locks) {
		const struct lock_sums *sums =
			g_hash_table_lookup(totals->locks, NUMBER_KEY(lock->identity.address));

		lock->taken_at = stack_ref(taken_at(process_state, lock));
		/* The watches that could not tell were the fastest, so the rest would mislead. */
		if (sums->acquisitions.counted > sums->acquisitions.uncounted)
			lock->acquisitions_per_second =
				sums->acquisitions.sum / sums->acquisitions.counted;
	}
}
