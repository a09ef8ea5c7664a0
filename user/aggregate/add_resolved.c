#include "aggregate/add_resolved.h"

#include "aggregate/acquisitions.h"
#include "aggregate/blocked_times.h"
#include "aggregate/holds.h"
#include "aggregate/lines.h"
#include "aggregate/open_waits.h"
#include "aggregate/timeline_events.h"

static void learn_lock(struct process_state *process_state, const struct lock_identity *identity,
		       uint64_t now)
{
	struct lock_record *lock = process_state_lock(process_state, identity->address);

	if (!lock) {
		lock = g_new0(struct lock_record, 1);
		g_hash_table_insert(process_state->locks, NUMBER_KEY(identity->address), lock);
	}
	lock->used_at = now;
	lock_identity_update(&lock->identity, identity);
	totals_lock(process_state->totals, &lock->identity);
}

static struct lock_sums *interval_lock(const struct process_state *process_state,
				       const struct lock_record *lock)
{
	return g_hash_table_lookup(process_state->totals->locks,
				   NUMBER_KEY(lock->identity.address));
}

static void add_cost(struct process_state *process_state, struct cost_table *table,
		     const struct attribution *of, uint64_t ns, uint64_t waits)
{
	struct attribution capped = *of;

	capped.thread = interval_thread(process_state, of->thread)->thread->id;
	cost_table_add_waits(table, &capped, (double)ns, waits);
}

/* Where a sweep found a long hold says more than its release, whose sample may also be lost. */
static void add_holder(struct process_state *process_state, const struct lock_record *lock,
		       const struct blame_event *blame)
{
	struct cost_table *holders = interval_lock(process_state, lock)->holders;
	const struct attribution *seen = &lock->seen_holder;
	struct attribution of = blame->of;

	if (seen->stack && seen->thread == of.thread) {
		if (blame->is_hand_over_sample)
			of.weight -= seen->weight;
		if (blame->time.hand_overs)
			add_cost(process_state, holders, seen, 0, 0);
	}
	add_cost(process_state, holders, &of, blame->time.ns, 0);
}

static void add_blame(struct process_state *process_state, const struct blame_event *blame,
		      uint64_t now)
{
	struct lock_record *lock = process_state_lock(process_state, blame->of.lock);

	if (!lock)
		return;

	struct lock_sums *sums = interval_lock(process_state, lock);

	add_holder(process_state, lock, blame);
	if (blame->is_hand_over_sample)
		sums->hold_weights[blame->activity] += blame->of.weight;
	sums->inner_lock = blame->inner_lock ?: sums->inner_lock;
	sums->blamed.stalled_ns += blame->time.stalled_ns;
	sums->blamed.gvl_ns += blame->time.gvl_ns;
	sums->blamed.blocked_ns += blame->time.blocked_ns;
	sums->blamed.hogged_ns += blame->time.hogged_ns;
	sums->blamed.hand_overs += blame->time.hand_overs;
	if (blame->time.hand_overs)
		lock->handed_over_at = now;
	if (blame->time.ns)
		lock->blamed_at = now;
}

/*
 * Waiting that ended in a timeout, or that BPF never saw begin, was blamed on nobody. It goes to
 * the holder that a sweep saw, unless the lock has been changing hands.
 */
static void blame_abandoned(struct process_state *process_state, struct lock_record *lock,
			    thread_id waiter, uint64_t ns, uint64_t now)
{
	struct attribution holder = lock->seen_holder;

	holder.weight = (double)ns;
	if (holder.thread && holder.thread != waiter && lock->handed_over_at != now)
		add_cost(process_state, interval_lock(process_state, lock)->holders, &holder, ns,
			 0);
}

/* BPF blames no thread that blocked with the GVL before the attach. */
static bool is_behind_unseen_holder(const struct lock_record *lock, uint64_t now)
{
	return lock->identity.kind == WAIT_GVL && lock->blamed_at != now &&
	       lock->seen_holder.thread && lock->seen_holder_activity != ACTIVITY_RUNNING &&
	       lock->seen_holder_activity != ACTIVITY_LOCKING;
}

/*
 * Only for as long as it is known to have been a wait for a busy holder. Of the time before the
 * attach, nothing is known unless a sweep has seen the holder since.
 */
static uint64_t known_length_ns(const struct process_state *process_state,
				const struct lock_record *lock, const struct timed_wait *wait,
				uint64_t now)
{
	const struct tracked_wait *tracked =
		g_hash_table_lookup(process_state->open_waits, NUMBER_KEY(wait->of.thread));
	uint64_t swept_ns = process_state->swept_at -
			    MIN(process_state->first_seen_at, process_state->swept_at);
	uint64_t ns = MIN(wait->time.longest_ns, now - MIN(lock->idle_at, now));
	bool began_before = ns > now - MIN(process_state->first_seen_at, now);

	if (!began_before || lock->identity.kind != WAIT_LOCK || lock->is_held_up ||
	    (tracked && tracked->wait.confirmed))
		return ns;
	return MIN(ns, swept_ns + wait->time.ns);
}

static void note_ended(struct lock_sums *sums, const struct lock_record *lock, thread_id thread,
		       uint64_t ns)
{
	if (ns > sums->waited.longest_ns) {
		sums->waited.longest_ns = ns;
		sums->longest_thread = thread;
	}
	if (lock->is_held_up && ns > sums->longest_held_up_ns) {
		sums->longest_held_up_ns = ns;
		sums->longest_held_up_thread = thread;
	}
}

static void add_lock_wait(struct process_state *process_state, struct lock_record *lock,
			  const struct timed_wait *wait, uint64_t now)
{
	struct thread_sums *thread = interval_thread(process_state, wait->of.thread);
	struct lock_sums *sums = interval_lock(process_state, lock);
	struct durations finished = {.seconds = seconds_from_ns(wait->time.finished_ns)};

	thread->wait_ns[wait->kind] += wait->time.ns;
	add_cost(process_state, sums->waiters, &wait->of, wait->time.ns, wait->time.finished);
	sums->is_runtime_lock |= wait->is_runtime_lock;
	sums->waited.ns += wait->time.ns;
	sums->waited.runnable_ns += MIN(wait->time.runnable_ns, wait->time.ns);
	sums->waited.stalled_ns += wait->time.stalled_ns;
	sums->waited.ended += wait->time.ended;
	sums->waited.finished += wait->time.finished;
	if (wait->bucket <= duration_bucket(BRIEF_NS)) {
		sums->brief_ns += wait->time.finished_ns;
		sums->brief_waits += wait->time.finished;
	}
	finished.counts[MIN(wait->bucket, DURATION_BUCKETS - 1)] = wait->time.finished;
	durations_add(&sums->durations, &finished);
	durations_add(&process_state->totals->durations[wait->kind], &finished);
	/* A thread that was woken, and has yet to run, is in no open wait either. */
	if (wait->time.ended || wait->time.runnable_ns)
		note_ended(sums, lock, thread->thread->id,
			   known_length_ns(process_state, lock, wait, now));
	if (is_behind_unseen_holder(lock, now)) {
		sums->blamed.blocked_ns += wait->time.ns;
		blame_abandoned(process_state, lock, wait->of.thread, wait->time.ns, now);
	} else if (wait->time.abandoned_ns) {
		blame_abandoned(process_state, lock, wait->of.thread, wait->time.abandoned_ns, now);
	}
}

static void add_pause(struct process_state *process_state, const struct timed_wait *wait,
		      uint64_t blocked_ns)
{
	struct totals *totals = process_state->totals;

	add_cost(process_state, totals->costs[COSTS_PAUSED], &wait->of, blocked_ns,
		 wait->time.ended);
	if (wait->activity == ACTIVITY_ASKING_PAUSE)
		add_cost(process_state, totals->costs[COSTS_ASKING_PAUSE], &wait->of, blocked_ns,
			 wait->time.ended);
	totals->longest_pause_ns = MAX(totals->longest_pause_ns, wait->time.longest_ns);
}

static enum cost_kind costs_of(enum wait_kind kind)
{
	if (kind == WAIT_LOCK)
		return COSTS_OUTSIDE_LOCK;
	return kind == WAIT_IO ? COSTS_IO : kind == WAIT_AWAIT ? COSTS_AWAIT : COSTS_UNKNOWN;
}

/* A wait for a lock lasts until its thread runs. Any other turns into a wait for a CPU. */
static void add_wait(struct process_state *process_state, const struct timed_wait *wait,
		     uint64_t now)
{
	struct thread_record *thread = process_state_thread(process_state, wait->of.thread);
	struct lock_record *lock = process_state_lock(process_state, wait->of.lock);
	struct totals *totals = process_state->totals;
	uint64_t blocked_ns = wait->time.ns - MIN(wait->time.runnable_ns, wait->time.ns);
	bool is_for_outside_lock = add_blocked_time(process_state, wait, blocked_ns);

	/* A history leaves out the blocked time that was explained at once. */
	thread->explained_ns = MIN(thread->explained_ns + wait->time.ns, thread->expected_ns);
	if (lock) {
		add_lock_wait(process_state, lock, wait, now);
		return;
	}

	struct thread_sums *sums = totals_thread(totals, thread);
	enum wait_kind kind = wait->of.lock	    ? WAIT_UNKNOWN
			      : is_for_outside_lock ? WAIT_LOCK
						    : wait->kind;

	sums->wait_ns[kind] += blocked_ns;
	sums->wait_ns[WAIT_CPU] += wait->time.ns - blocked_ns;
	sums->stalled_ns += wait->time.stalled_ns;
	if (kind == WAIT_GC)
		add_pause(process_state, wait, blocked_ns);
	else if (kind != WAIT_IDLE)
		add_cost(process_state, totals->costs[costs_of(kind)], &wait->of, blocked_ns,
			 wait->time.ended);
	else if (totals->timeline_events)
		add_cost(process_state, totals->timeline_events->in_idle, &wait->of, blocked_ns,
			 wait->time.ended);
}

static void add_futex_calls(struct process_state *process_state, const struct futex_calls *calls)
{
	const struct lock_record *lock = process_state_lock(process_state, calls->of.lock);
	struct futex_counter *futex = lock ? &interval_lock(process_state, lock)->futex : NULL;

	process_state->totals->probes |= PROBE_FUTEX;
	if (!futex)
		return;
	futex->calls += calls->counts.calls;
	futex->too_short += calls->counts.too_short;
	futex->timed_out += calls->counts.timed_out;
}

static void add_absence(struct process_state *process_state, const struct loop_absence *absence)
{
	struct thread_sums *sums = interval_thread(process_state, absence->of.thread);

	sums->longest_away_ns = MAX(sums->longest_away_ns, absence->longest_ns);
	add_cost(process_state, process_state->totals->costs[COSTS_AWAY], &absence->of, absence->ns,
		 absence->ended);
}

static void note_waiter_stack(struct process_state *process_state, const struct attribution *of)
{
	struct lock_record *lock = process_state_lock(process_state, of->lock);

	if (lock && of->stack)
		stack_replace(&lock->waiter_stack, of->stack);
}

static void learn_names(struct process_state *process_state, const struct resolved_events *resolved)
{
	g_autoptr(GPtrArray) locks = sorted_keys(resolved->locks);
	g_autoptr(GPtrArray) named = sorted_keys(resolved->thread_names);

	/* Serials wrap around in the end. */
	if (!process_state->image || (int32_t)(resolved->image - process_state->image) >= 0) {
		process_state->image = resolved->image;
		process_facts_copy(&process_state->facts, &resolved->facts);
	}
	/* In order, so that a replay builds the same tables, and breaks ties the same way. */
	for (guint i = 0; i < locks->len; i++)
		learn_lock(process_state, g_hash_table_lookup(resolved->locks, locks->pdata[i]),
			   resolved->time);
	for (guint i = 0; i < named->len; i++) {
		struct thread_record *thread =
			process_state_thread(process_state, GPOINTER_TO_UINT(named->pdata[i]));

		g_free(thread->own_name);
		thread->own_name =
			g_strdup(g_hash_table_lookup(resolved->thread_names, named->pdata[i]));
	}
}

static void add_task(struct process_state *process_state, const struct task_time *task,
		     uint64_t now)
{
	struct thread_record *thread = process_state_thread(process_state, task->thread);

	if (thread->id == OVERFLOW_THREAD)
		return;
	thread->is_task = true;
	thread->count = 0;
	thread->exited = task->has_ended;
	thread->met_at = task->met_at;
	thread->seen_at = task->has_ended ? task->listed_at : now;

	struct thread_sums *sums = totals_thread(process_state->totals, thread);

	if (sums->thread != thread)
		return;
	sums->running_ns += task->running_ns;
	sums->count = MAX(sums->count, task->count);
}

void add_resolved(struct process_state *process_state, const struct resolved_events *resolved)
{
	bool is_current = resolved->is_current;
	g_autoptr(GHashTable) thread_states = g_hash_table_new(NULL, NULL);

	if (resolved->has_timeline && !process_state->totals->timeline_events)
		process_state->totals->timeline_events = timeline_events_new();
	learn_names(process_state, resolved);
	for_each_element(const struct task_time, task, resolved->tasks)
		add_task(process_state, task, resolved->time);
	process_state->totals->throttled_seconds += resolved->facts.throttled_seconds;
	gc_sums_add(&process_state->totals->collections, &resolved->facts.heap.sums);
	pause_sums_add(&process_state->totals->pauses, &resolved->facts.pauses);
	client_sums_add(&process_state->totals->client_sums, &resolved->facts.client_sums);
	for_each_element(const struct timed_wait, wait, resolved->waits)
		note_waiter_stack(process_state, &wait->of);
	for_each_element(struct thread_state, state, resolved->thread_states) {
		if (!is_current)
			break;
		note_waiter_stack(process_state, &state->of);
		g_hash_table_insert(thread_states, NUMBER_KEY(state->of.thread), state);
	}
	for_each_element(const struct blame_event, blame, resolved->blames)
		add_blame(process_state, blame, resolved->time);
	if (is_current)
		note_holders(process_state, thread_states);
	note_chained_waits(process_state, resolved);
	for_each_element(const struct timed_wait, wait, resolved->waits)
		add_wait(process_state, wait, resolved->time);
	note_holds(process_state, resolved, thread_states);
	for_each_element(const struct timed_span, span, resolved->spans)
		if (resolved->has_timeline)
			timeline_events_add_span(process_state, span, resolved->time);
	for_each_element(const struct futex_calls, calls, resolved->futex_calls)
		add_futex_calls(process_state, calls);
	for_each_element(const struct acquisition, acquisition, resolved->acquisitions)
		add_acquisition(process_state, acquisition);
	for_each_element(const struct loop_absence, absence, resolved->absences)
		add_absence(process_state, absence);
	process_state_add_lines(process_state, resolved);
	for_each_element(const struct collecting, collecting, resolved->collecting)
		add_cost(process_state, process_state->totals->costs[COSTS_COLLECTING],
			 &collecting->of, collecting->ns, 0);
	for_each_element(const struct attribution, running, resolved->running) {
		process_state->totals->probes |= PROBE_TICK;
		add_cost(process_state, process_state->totals->costs[COSTS_RUNNING], running, 0, 0);
	}
	if (is_current)
		track_open_waits(process_state, resolved, thread_states);
	if (is_current && resolved->has_timeline)
		timeline_events_add_open_holds(process_state);
}
