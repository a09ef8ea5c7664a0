#include "aggregate/open_waits.h"

#include "aggregate/company.h"
#include "aggregate/reentry.h"

#include <string.h>

/* By then a holder that was only passing through the same code has let go. */
static const double MIN_REENTRY_SECONDS = 0.5;
/* At each sweep. Each goes through all the threads. */
#define MAX_REENTRY_SEARCHES 16

static void tracked_wait_free(void *data)
{
	struct tracked_wait *tracked = data;

	open_wait_clear(&tracked->wait);
	g_free(tracked);
}

GHashTable *tracked_waits_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, tracked_wait_free);
}

static const struct thread_state *holder_of(GHashTable *thread_states,
					    const struct thread_state *waiter)
{
	return g_hash_table_lookup(thread_states, NUMBER_KEY(waiter->holder.thread));
}

void note_holders(struct process_state *process_state, GHashTable *thread_states)
{
	for_each_value(const struct thread_state, waiter, thread_states) {
		struct lock_record *lock = process_state_lock(process_state, waiter->of.lock);
		const struct thread_state *holder = holder_of(thread_states, waiter);

		if (!lock)
			continue;
		lock->seen_holder.thread = holder ? holder->of.thread : 0;
		lock->seen_holder_activity = holder ? holder->activity : ACTIVITY_UNKNOWN;
		stack_replace(&lock->seen_holder.stack, holder ? holder->of.stack : NULL);
	}
}

static bool is_same_wait(const struct tracked_wait *tracked, const struct thread_state *state)
{
	const struct holder *before = &tracked->wait.holder, *now = &state->holder;

	return tracked->wait_start == state->wait_start && tracked->wait.lock == state->of.lock &&
	       before->status == now->status && before->thread == now->thread &&
	       before->recorded_tid == now->recorded_tid && before->joined == now->joined &&
	       before->cannot_release == now->cannot_release;
}

/* The record from the last sweep if this is the same wait, else a fresh one. */
static struct tracked_wait *carry_over(GHashTable *previous, const struct thread_state *state,
				       uint64_t now)
{
	void *key = NUMBER_KEY(state->of.thread);
	struct tracked_wait *tracked = g_hash_table_lookup(previous, key);

	if (tracked && is_same_wait(tracked, state)) {
		g_hash_table_steal(previous, key);
		return tracked;
	}
	tracked = g_new0(struct tracked_wait, 1);
	tracked->wait_start = state->wait_start;
	tracked->first_seen_at = now;
	return tracked;
}

/* One sweep's threads, and the searches through them that have been made. */
struct sweep_threads {
	GHashTable *thread_states;
	GHashTable *stack_counts; /* by hash; empty until needed */
	GHashTable *companies;
	GHashTable *suspects; /* by lock */
};

static bool has_idle_twin(const struct sweep_threads *threads, const struct thread_state *holder)
{
	GHashTable *counts = threads->stack_counts;

	if (!g_hash_table_size(counts)) {
		for_each_value(const struct thread_state, other, threads->thread_states)
			if (other->of.stack)
				count_up(counts, other->of.stack->hash, 1);
	}
	return count_up(counts, holder->of.stack->hash, 0) > 1;
}

/* An executor's thread between two tasks has no frame but its runtime's. */
static bool is_between_tasks(const struct stack *stack)
{
	return stack->frames[stack->depth - 1]->is_managed &&
	       stack_own_frame(stack)->role == FRAME_RUNTIME;
}

/*
 * A wait with a timeout, or under an ensure clause, is as likely for a reply as for work.
 * It is for work if the holder belongs to a pool.
 */
static bool is_back_at_work_queue(const struct open_wait *wait, const struct thread_state *holder,
				  const struct sweep_threads *threads)
{
	if (!holder || holder->activity != ACTIVITY_WAITING_FOR_WORK || !holder->of.stack ||
	    !wait->stack || wait->holder.place == PLACE_INSIDE)
		return false;
	return (!holder->timed && wait->holder.place != PLACE_GUARDED) ||
	       stacks_share_a_loop(wait->stack, holder->of.stack) ||
	       is_between_tasks(holder->of.stack) || has_idle_twin(threads, holder);
}

/* A holder that polls may wake while it is looked at, and then gives no stack. */
static bool has_slipped_away(const struct open_wait *wait, const struct thread_state *holder)
{
	return holder && !holder->of.stack && wait->holder_stack &&
	       (holder->activity == ACTIVITY_RUNNING || holder->activity == wait->holder_activity);
}

/* An idle holder is out of the code that took the lock only if nothing shows it to be inside. */
static void track_holder(struct tracked_wait *tracked, bool is_led,
			 const struct thread_state *holder, const struct sweep_threads *threads)
{
	struct open_wait *wait = &tracked->wait;

	if (holder && wait->holder.place != PLACE_LEFT &&
	    (is_led || stack_shares_lock_site(wait->stack, holder->of.stack)))
		wait->holder.place = PLACE_INSIDE;

	bool is_idle = is_back_at_work_queue(wait, holder, threads);

	tracked->sweeps_seen++;
	tracked->idle_holder_sweeps += is_idle;
	wait->holder_went_idle = tracked->idle_holder_sweeps >= 2 &&
				 2 * tracked->idle_holder_sweeps >= tracked->sweeps_seen;
	/* A holder that leaked the lock may serve other work meanwhile: show where it idles. */
	if ((is_idle || !wait->holder_went_idle) && !has_slipped_away(wait, holder)) {
		wait->holder_activity = holder ? holder->activity : ACTIVITY_UNKNOWN;
		wait->holder_phrase = holder ? holder->task.phrase : NULL;
		stack_replace(&wait->holder_stack, holder ? holder->of.stack : NULL);
	}
}

static void track_suspect(struct open_wait *wait, const struct sweep_threads *threads,
			  const struct thread_state *waiter)
{
	void *lock = NUMBER_KEY(wait->lock);

	if (!g_hash_table_contains(threads->suspects, lock))
		g_hash_table_insert(
			threads->suspects, lock,
			(void *)company_of(threads->companies, threads->thread_states, waiter)
				.only);

	const struct thread_state *suspect = g_hash_table_lookup(threads->suspects, lock);

	wait->suspect = suspect ? suspect->of.thread : 0;
	stack_replace(&wait->holder_stack, suspect ? suspect->of.stack : NULL);
}

static void track_named_suspects(struct open_wait *wait, GHashTable *thread_states)
{
	for (int i = 0; i < MAX_NAMED_SUSPECTS; i++) {
		const struct thread_state *suspect =
			g_hash_table_lookup(thread_states, NUMBER_KEY(wait->holder.suspects[i]));

		stack_replace(&wait->suspect_stacks[i], suspect ? suspect->of.stack : NULL);
	}
}

/* The state, with the holder that its frames show if the lock records none. */
static struct thread_state with_own_hold(const struct thread_state *state,
					 GHashTable *thread_states, unsigned int *searches)
{
	struct thread_state known = *state;

	if (state->holder.status == HOLDER_UNKNOWN && state->kind == WAIT_LOCK &&
	    state->age_seconds >= MIN_REENTRY_SECONDS && stack_signal_handler(state->of.stack) &&
	    (*searches)++ < MAX_REENTRY_SEARCHES && reenters_lock(state, thread_states))
		known.holder =
			(struct holder){HOLDER_ALIVE, PLACE_INSIDE, .thread = state->of.thread};
	return known;
}

void track_open_waits(struct process_state *process_state, const struct resolved_events *resolved,
		      GHashTable *thread_states)
{
	g_autoptr(GHashTable) previous = process_state->open_waits;
	g_autoptr(GHashTable) suspects = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) stack_counts = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) companies = companies_new();
	const struct sweep_threads threads = {thread_states, stack_counts, companies, suspects};
	uint64_t now = resolved->time;
	unsigned int reentry_searches = 0;

	process_state->open_waits = tracked_waits_new();
	process_state->swept_at = now;
	process_state->stopped_threads = 0;
	memset(process_state->waiting, 0, sizeof(process_state->waiting));
	for_each_value(struct lock_record, lock, process_state->locks)
		lock->seen_holder.weight = 0;
	for_each_value(const struct thread_state, swept, thread_states) {
		const struct thread_state known =
			with_own_hold(swept, thread_states, &reentry_searches);
		const struct thread_state *state = &known;
		struct lock_record *lock = process_state_lock(process_state, state->of.lock);
		struct thread_record *thread =
			process_state_thread(process_state, state->of.thread);

		if (state->is_waiting)
			count_waiting(&process_state->waiting[state->kind], state->age_seconds);
		if (state->is_waiting && state->task.count) {
			process_state->waiting[state->kind].threads += state->task.count - 1;
			thread->count = has_lasted(state->age_seconds) ? state->task.count : 0;
		}
		process_state->stopped_threads += state->activity == ACTIVITY_STOPPED;
		if (!lock || thread->id == OVERFLOW_THREAD)
			continue;

		struct tracked_wait *tracked = carry_over(previous, state, now);
		struct open_wait *wait = &tracked->wait;

		wait->thread = thread->id;
		wait->lock = state->of.lock;
		wait->age_seconds = state->age_seconds;
		wait->timed = state->timed;
		wait->confirmed = now - tracked->first_seen_at >= MIN_AGREEMENT_NS;
		wait->holder = state->holder;
		wait->unblamed_seconds = state->unblamed_seconds;
		if (has_lasted(state->unblamed_seconds))
			lock->seen_holder.weight += state->unblamed_seconds * NS_PER_SECOND;
		stack_replace(&wait->stack, state->of.stack ?: wait->stack);
		track_holder(tracked, lock->idle_at == now, holder_of(thread_states, state),
			     &threads);
		track_named_suspects(wait, thread_states);
		if (wait->holder.suspects[0])
			wait->suspect = 0;
		else if (wait->confirmed && wait->holder.status == HOLDER_UNKNOWN &&
			 state->kind != WAIT_POOL)
			track_suspect(wait, &threads, state);
		g_hash_table_insert(process_state->open_waits, NUMBER_KEY(thread->id), tracked);
	}
}
