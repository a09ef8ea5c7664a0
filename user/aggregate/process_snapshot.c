/* Copies a process state and totals out as plain data. */
#include "aggregate/acquisitions.h"
#include "aggregate/blocked_times.h"
#include "aggregate/lines.h"
#include "aggregate/process_state.h"

#include <inttypes.h>
#include <string.h>

static const double BRIEF_LIFE_SECONDS = 1;
/* Of the waiting for locks. With less on lent stacks, no blame changes much. */
static const double MIN_NOTED_LENT_SHARE = 0.1;

static char *thread_name(const struct thread_record *thread)
{
	if (thread->id == OVERFLOW_THREAD)
		return g_strdup("(other threads)");
	if (thread->own_name && *thread->own_name)
		return g_strdup(thread->own_name);
	return g_utf8_make_valid(thread->seen_at ? thread->kernel_name : "(unknown)", -1);
}

static void add_thread(struct process_snapshot *process, const struct thread_sums *sums,
		       bool is_stale)
{
	const struct thread_record *record = sums->thread;
	struct thread_snapshot *thread = array_add(process->threads);

	*thread = (struct thread_snapshot){
		.id = record->id,
		.tid = record->tid,
		.inner_tid = record->inner_tid,
		.name = thread_name(record),
		.count = record->count ?: sums->count,
		.exited = record->exited || process->exited,
		.running_seconds = seconds_from_ns(sums->running_ns),
		.stalled_seconds = seconds_from_ns(sums->stalled_ns),
		.longest_away_seconds = seconds_from_ns(sums->longest_away_ns),
	};
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		thread->wait_seconds[kind] = seconds_from_ns(sums->wait_ns[kind]);
	if (is_stale && record->expected_ns > record->explained_ns)
		thread->wait_seconds[WAIT_UNKNOWN] +=
			seconds_from_ns(record->expected_ns - record->explained_ns);
	process->has_tasks |= record->is_task;
	process->running_seconds += record->is_task ? 0 : thread->running_seconds;
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		process->wait_seconds[kind] += thread->wait_seconds[kind];
}

/* A hang names its threads even if the totals lack them: past its cap, or dead before it. */
static void add_threads(struct process_snapshot *process, const struct process_state *process_state,
			const struct totals *totals, bool is_stale)
{
	g_autoptr(GHashTable) involved = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) dead_holders = g_hash_table_new(NULL, NULL);

	for_each_value(const struct thread_sums, thread, totals->threads)
		add_thread(process, thread, is_stale);
	for_each_value(const struct tracked_wait, tracked, process_state->open_waits) {
		g_hash_table_add(involved, NUMBER_KEY(tracked->wait.thread));
		g_hash_table_add(involved, NUMBER_KEY(tracked->wait.holder.thread));
		if (tracked->wait.holder.status == HOLDER_EXITED)
			g_hash_table_add(dead_holders,
					 NUMBER_KEY(tracked->wait.holder.recorded_tid));
	}
	if (g_hash_table_size(involved)) {
		for_each_value(struct thread_record, thread, process_state->threads)
			if (!g_hash_table_contains(totals->threads, NUMBER_KEY(thread->id)) &&
			    (g_hash_table_contains(involved, NUMBER_KEY(thread->id)) ||
			     (thread->exited &&
			      g_hash_table_contains(dead_holders, NUMBER_KEY(thread->inner_tid)))))
				add_thread(process, &(struct thread_sums){.thread = thread}, false);
	}
	g_array_sort(process->threads, compare_threads);
}

/* The part of an open wait that falls within the totals. */
static double seconds_within(const struct process_state *process_state, const struct totals *totals,
			     const struct tracked_wait *tracked)
{
	return MIN(tracked->wait.age_seconds,
		   seconds_from_ns(process_state->swept_at -
				   MIN(totals->started_at, process_state->swept_at)));
}

/* A wait that a process died in still counts, unless its lock moved on after the last sweep. */
static bool still_stands(const struct process_state *process_state,
			 const struct tracked_wait *tracked)
{
	return process_state_lock(process_state, tracked->wait.lock)->handed_over_at <=
	       process_state->swept_at;
}

/* A thread that exited while it was watched is still listed, and a lock records its inner tid. */
static void find_exited_holders(struct process_snapshot *process)
{
	g_autoptr(GHashTable) by_tid = g_hash_table_new(NULL, NULL);

	for_each_element(const struct thread_snapshot, thread, process->threads)
		if (thread->exited && thread->inner_tid)
			g_hash_table_insert(by_tid, NUMBER_KEY(thread->inner_tid),
					    NUMBER_KEY(thread->id));
	for_each_element(struct open_wait, wait, process->open_waits)
		if (wait->holder.status == HOLDER_EXITED)
			wait->exited_holder = GPOINTER_TO_SIZE(
				g_hash_table_lookup(by_tid, NUMBER_KEY(wait->holder.recorded_tid)));
}

static void add_open_waits(struct process_snapshot *process,
			   const struct process_state *process_state, const struct totals *totals)
{
	for_each_value(const struct tracked_wait, tracked, process_state->open_waits) {
		const struct lock_sums *sums =
			g_hash_table_lookup(totals->locks, NUMBER_KEY(tracked->wait.lock));

		if (!sums || !sums->waited.ns || !still_stands(process_state, tracked))
			continue;

		struct open_wait *wait = array_add(process->open_waits);

		*wait = tracked->wait;
		wait->seconds = seconds_within(process_state, totals, tracked);
		stack_ref(wait->stack);
		stack_ref(wait->holder_stack);
		for (int i = 0; i < MAX_NAMED_SUSPECTS; i++)
			stack_ref(wait->suspect_stacks[i]);
	}
	g_array_sort(process->open_waits, compare_open_waits);
	if (process->open_waits->len)
		find_exited_holders(process);
}

static void add_costs(GArray *costs, const struct cost_table *table)
{
	cost_table_split(table, costs);
	costs_merge(costs);
}

/* A thread for each request ends before most are sampled, and all run the same code. */
static GHashTable *brief_threads(const struct process_snapshot *process)
{
	GHashTable *brief = g_hash_table_new(NULL, NULL);

	for_each_element(const struct thread_snapshot, thread, process->threads)
		if (thread->exited &&
		    thread_working_seconds(thread) + thread->wait_seconds[WAIT_IDLE] <
			    MIN(BRIEF_LIFE_SECONDS, process->watched_seconds / 2))
			g_hash_table_add(brief, NUMBER_KEY(thread->id));
	return brief;
}

static char *lock_name(const struct lock_sums *sums, const GArray *waiters)
{
	if (sums->identity.name)
		return g_strdup(sums->identity.name);
	for_each_element(const struct cost, waiter, waiters) {
		const struct frame *site = stack_lock_site(waiter->stack);

		if (site && site->role != FRAME_UNSURE)
			return frame_describe(site);
	}
	return g_strdup_printf("0x%" PRIx64, sums->identity.address);
}

/*
 * No hand-over has blamed anyone for the waits still open, so their present holder is.
 * Returns the seconds for which brief threads were lent a stack.
 */
static double add_holders(struct lock_snapshot *lock, const struct totals *totals,
			  GHashTable *brief)
{
	const struct lock_sums *sums =
		g_hash_table_lookup(totals->locks, NUMBER_KEY(lock->identity.address));
	double lent_seconds = cost_table_split_pooled(sums->holders, brief, lock->holders);

	for_each_wait_for(wait, lock)
		if (wait->holder.status == HOLDER_ALIVE)
			costs_add(lock->holders, wait->holder.thread, wait->holder_stack,
				  MIN(wait->unblamed_seconds, wait->seconds));
	costs_merge(lock->holders);

	/* The GVL's blame is an estimate, and may overshoot. */
	double excess = costs_total(lock->holders) / lock->wait_seconds;

	for_each_element(struct cost, holder, lock->holders) {
		holder->seconds /= MAX(excess, 1);
		holder->waits =
			(double)sums->waited.finished * holder->seconds / lock->wait_seconds;
	}
	return lent_seconds;
}

static enum activity main_hold_activity(const struct lock_sums *sums)
{
	double total = 0;

	for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
		total += sums->hold_weights[activity];
	for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
		if (2 * sums->hold_weights[activity] > total)
			return activity;
	return ACTIVITY_UNKNOWN;
}

static void add_present(struct lock_snapshot *lock, const struct lock_record *record, uint64_t now)
{
	lock->unchanged_seconds = seconds_from_ns(now - MIN(record->handed_over_at, now));
	hold_split_add(&lock->holds, record->recent_holds, 1);
	lock->idle_holder = stack_ref(record->idle_holder);
	lock->leaders = record->leaders;
	lock->latest_waiter = stack_ref(record->waiter_stack);
	lock->since_idle_seconds = seconds_from_ns(now - MIN(record->idle_at, now));
	lock->is_held_up = record->is_held_up;
}

static void add_lock(struct process_snapshot *process, const struct lock_sums *sums,
		     const struct process_state *process_state, GHashTable *brief)
{
	const struct lock_record *record =
		process_state_lock(process_state, sums->identity.address);
	struct lock_snapshot *lock = array_add(process->locks);
	double seconds = seconds_from_ns(sums->waited.ns);
	double waiters_starved = seconds_from_ns(sums->waited.stalled_ns);
	double holders_starved = seconds_from_ns(sums->blamed.stalled_ns);

	*lock = (struct lock_snapshot){
		.identity = sums->identity,
		.wait_seconds = seconds,
		.starved_seconds = MIN(waiters_starved + holders_starved, seconds),
		.behind_gvl_seconds = MIN(seconds_from_ns(sums->blamed.gvl_ns), seconds),
		.blocked_holder_seconds = MIN(seconds_from_ns(sums->blamed.blocked_ns), seconds),
		.hogged_seconds = MIN(seconds_from_ns(sums->blamed.hogged_ns), seconds),
		.brief_seconds = MIN(seconds_from_ns(sums->brief_ns), seconds),
		.hold_activity = main_hold_activity(sums),
		.inner_lock = sums->inner_lock,
		.waits =
			sums->identity.is_only_offered ? sums->waited.finished : sums->waited.ended,
		.brief_waits = sums->brief_waits,
		.hand_overs = sums->blamed.hand_overs,
		.runnable_seconds = seconds_from_ns(sums->waited.runnable_ns),
		.stalled_seconds = waiters_starved,
		.durations = sums->durations,
		.holds = sums->holds,
		.held_up_seconds = sums->held_up_seconds,
		.longest_held_up_seconds = seconds_from_ns(sums->longest_held_up_ns),
		.longest_held_up_thread = sums->longest_held_up_thread,
		.longest_ended_seconds = seconds_from_ns(sums->waited.longest_ns),
		.longest_ended_thread = sums->longest_thread,
		.waiters = costs_new(),
		.holders = costs_new(),
		.futex = sums->futex,
		.is_runtime_lock = sums->is_runtime_lock,
	};
	cost_table_split_pooled(sums->waiters, brief, lock->waiters);
	costs_merge(lock->waiters);
	if (record)
		add_present(lock, record, process_state->swept_at);
	/* A lock that is long forgotten has only its waiters to show where it was taken. */
	else if (lock->holds.idle_seconds > 0 && lock->waiters->len)
		lock->idle_holder = stack_ref(g_array_index(lock->waiters, struct cost, 0).stack);
	lock->named_by_site = !sums->identity.name;
	lock->identity.name = lock_name(sums, lock->waiters);
}

static void add_facts(struct process_snapshot *process, const struct process_state *process_state,
		      const struct totals *totals, bool is_stale)
{
	struct process_facts *facts = &process->facts;

	process_facts_copy(facts, &process_state->facts);
	facts->throttled_seconds = totals->throttled_seconds;
	facts->pauses = totals->pauses;
	facts->client_sums = totals->client_sums;
	facts->heap.sums = totals->collections;
	process->has_executable = facts->name != NULL;
	for_each_element(const struct thread_snapshot, thread, process->threads)
		if (!facts->name && thread->tid == process->pid)
			facts->name = g_strdup(thread->name);
	facts->name = facts->name ?: g_strdup("(unknown)");
	if (is_stale || totals->lacks_resolved_events)
		process_facts_blind_spot(
			facts, "Check its mounts and the machine's swap and load, and watch again.",
			"Reading this process is blocked, as by swap, a hung file system "
			"or a lack of CPU. Its latest waits count as unknown.");
	if (find_thread(process, OVERFLOW_THREAD))
		process_facts_limit(facts, "It had too many threads to list. The later ones are "
					   "summed as \"(other threads)\".");
	if (totals->lacks_locks)
		process_facts_blind_spot(
			facts, "Watch for a shorter time.",
			"It waited on over %d locks. The cheapest count in its totals, "
			"but towards no finding.",
			MAX_LOCKS);
	if (process_state->stopped_threads && !process_state->exited)
		process_facts_blind_spot(facts, "Let it continue, and watch again.",
					 "It is stopped by a signal, a debugger or a freezer, so "
					 "what its threads wait for cannot be seen.");
	if (totals->lacks_stacks || !totals->stack_budget)
		process_facts_limit(facts, "It had too many different stacks to keep. Some time "
					   "is shown without one.");
}

static void add_locks(struct process_snapshot *process, const struct process_state *process_state,
		      const struct totals *totals)
{
	g_autoptr(GHashTable) brief = brief_threads(process);
	double lent_seconds = 0;

	for_each_value(const struct lock_sums, sums, totals->locks)
		if (sums->waited.ns)
			add_lock(process, sums, process_state, brief);
	g_array_sort(process->locks, compare_locks);
	add_open_waits(process, process_state, totals);
	process_snapshot_link(process);
	for_each_element(struct lock_snapshot, lock, process->locks)
		lent_seconds += add_holders(lock, totals, brief);
	if (lent_seconds >
	    MIN_NOTED_LENT_SHARE * MAX(process->wait_seconds[WAIT_LOCK], process->watched_seconds))
		process_facts_limit(
			&process->facts,
			"Many of its threads ended before they were sampled. They are shown at the "
			"stacks of those that were, so the blame is an estimate.");
}

struct process_snapshot *process_state_snapshot(const struct process_state *process_state,
						const struct totals *totals, bool is_stale)
{
	struct process_snapshot *process = process_snapshot_new();

	process->id = process_state->id;
	process->image = process_state->image;
	process->pid = process_state->pid;
	process->parent_pid = process_state->parent_pid;
	process->job = process_state->job;
	process->cpu_split = totals->cpu_split;
	cpu_users_add_all(&process->cpu_users, totals->cpu_users);
	process->age_seconds = seconds_from_ns(process_state->seen_at) - process_state->born_at;
	process->exited = process_state->exited;
	process->is_hidden = is_stale || process_state->stopped_threads;
	process->probes = totals->probes | (process_state->facts.heap.survey ? PROBE_HEAP_WALK : 0);
	process->watched_seconds = seconds_from_ns(totals->ended_at - totals->started_at);
	memcpy(process->durations, totals->durations, sizeof(process->durations));
	process->burst_seconds = seconds_from_ns(totals->burst_ns);
	if (!process_state->exited)
		memcpy(process->waiting, process_state->waiting, sizeof(process->waiting));
	add_threads(process, process_state, totals, is_stale);
	for (enum cost_kind kind = 0; kind < COST_KIND_COUNT; kind++)
		add_costs(process->costs[kind], totals->costs[kind]);
	process->longest_pause_seconds = seconds_from_ns(totals->longest_pause_ns);
	add_facts(process, process_state, totals, is_stale);
	if (totals_has_locks(totals))
		add_locks(process, process_state, totals);
	process->swept_at = process_state->swept_at;
	blocked_times_add(&process->blocked_times, totals->blocked_times);
	describe_acquisitions(process, process_state, totals);
	describe_lines(process, totals);
	return process;
}

struct process_snapshot *process_state_still_snapshot(const struct process_state *process_state,
						      const struct process_snapshot *recent)
{
	struct totals *nothing = totals_new(1);
	struct process_snapshot *still = process_state_snapshot(process_state, nothing, false);

	totals_free(nothing);
	memcpy(still->waiting, recent->waiting, sizeof(still->waiting));
	for_each_value(const struct thread_record, thread, process_state->threads)
		still->unlisted_threads += thread->tid && !thread->exited;
	return still;
}
