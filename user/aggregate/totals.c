#include "aggregate/totals.h"

#include "aggregate/blocked_times.h"
#include "aggregate/lines.h"
#include "aggregate/records.h"
#include "aggregate/timeline_events.h"

static void thread_sums_free(void *sums)
{
	thread_record_unref(((struct thread_sums *)sums)->thread);
	g_free(sums);
}

static void lock_sums_free(void *data)
{
	struct lock_sums *sums = data;

	g_free(sums->identity.name);
	cost_table_free(sums->waiters);
	cost_table_free(sums->holders);
	g_free(sums);
}

struct totals *totals_new(size_t max_stacks)
{
	struct totals *totals = g_new(struct totals, 1);

	*totals = (struct totals){
		.stack_budget = max_stacks,
		.threads = g_hash_table_new_full(NULL, NULL, NULL, thread_sums_free),
		.locks = g_hash_table_new_full(NULL, NULL, NULL, lock_sums_free),
		.lines = line_sums_new(),
		.probes = PROBE_SCHED,
	};
	for (enum cost_kind kind = 0; kind < COST_KIND_COUNT; kind++)
		totals->costs[kind] = cost_table_new(&totals->stack_budget);
	return totals;
}

void totals_free(void *data)
{
	struct totals *totals = data;

	if (!totals)
		return;
	g_hash_table_unref(totals->threads);
	g_hash_table_unref(totals->locks);
	g_hash_table_unref(totals->lines);
	for (enum cost_kind kind = 0; kind < COST_KIND_COUNT; kind++)
		cost_table_free(totals->costs[kind]);
	g_clear_pointer(&totals->blocked_times, g_array_unref);
	g_clear_pointer(&totals->cpu_users, g_array_unref);
	g_clear_pointer(&totals->timeline_events, timeline_events_free);
	g_free(totals);
}

bool totals_is_empty(const struct totals *totals)
{
	return !g_hash_table_size(totals->threads);
}

bool totals_has_locks(const struct totals *totals)
{
	return g_hash_table_size(totals->locks) > 0;
}

static void add_thread(struct totals *totals, const struct thread_sums *more)
{
	struct thread_sums *sums = totals_thread(totals, more->thread);

	sums->running_ns += more->running_ns;
	sums->stalled_ns += more->stalled_ns;
	sums->count = MAX(sums->count, more->count);
	sums->longest_away_ns = MAX(sums->longest_away_ns, more->longest_away_ns);
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		sums->wait_ns[kind] += more->wait_ns[kind];
}

static void add_lock(struct totals *totals, const struct lock_sums *more)
{
	struct lock_sums *sums = totals_lock(totals, &more->identity);

	sums->waited.ns += more->waited.ns;
	sums->waited.stalled_ns += more->waited.stalled_ns;
	sums->waited.runnable_ns += more->waited.runnable_ns;
	durations_add(&sums->durations, &more->durations);
	hold_split_add(&sums->holds, more->holds, 1);
	sums->held_up_seconds += more->held_up_seconds;
	if (more->longest_held_up_ns > sums->longest_held_up_ns) {
		sums->longest_held_up_ns = more->longest_held_up_ns;
		sums->longest_held_up_thread = more->longest_held_up_thread;
	}
	sums->brief_ns += more->brief_ns;
	sums->brief_waits += more->brief_waits;
	sums->waited.ended += more->waited.ended;
	sums->waited.finished += more->waited.finished;
	if (more->waited.longest_ns > sums->waited.longest_ns) {
		sums->waited.longest_ns = more->waited.longest_ns;
		sums->longest_thread = more->longest_thread;
	}
	sums->blamed.stalled_ns += more->blamed.stalled_ns;
	sums->blamed.gvl_ns += more->blamed.gvl_ns;
	sums->blamed.blocked_ns += more->blamed.blocked_ns;
	sums->blamed.hogged_ns += more->blamed.hogged_ns;
	sums->blamed.hand_overs += more->blamed.hand_overs;
	for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
		sums->hold_weights[activity] += more->hold_weights[activity];
	sums->inner_lock = more->inner_lock ?: sums->inner_lock;
	sums->futex.calls += more->futex.calls;
	sums->futex.too_short += more->futex.too_short;
	sums->futex.timed_out += more->futex.timed_out;
	sums->acquisitions.sum += more->acquisitions.sum;
	sums->acquisitions.counted += more->acquisitions.counted;
	sums->acquisitions.uncounted += more->acquisitions.uncounted;
	sums->is_runtime_lock |= more->is_runtime_lock;
	sums->awaited_at = MAX(sums->awaited_at, more->awaited_at);
	cost_table_merge(sums->waiters, more->waiters, totals->threads);
	cost_table_merge(sums->holders, more->holders, totals->threads);
}

static int cheapest_first(const void *left, const void *right)
{
	const struct lock_sums *a = *(struct lock_sums *const *)left;
	const struct lock_sums *b = *(struct lock_sums *const *)right;

	return descending((double)b->waited.ns, (double)a->waited.ns);
}

/* The threads' totals keep their time. A lock with open waits stays, however cheap so far. */
static void forget_cheap_locks(struct totals *totals)
{
	g_autoptr(GPtrArray) candidates = g_ptr_array_new();

	for_each_value(struct lock_sums, lock, totals->locks)
		if (!lock->awaited_at || lock->awaited_at < totals->ended_at)
			g_ptr_array_add(candidates, lock);
	g_ptr_array_sort(candidates, cheapest_first);
	for_each_pointer(const struct lock_sums, lock, candidates)
		if (g_hash_table_size(totals->locks) > MAX_LOCKS)
			g_hash_table_remove(totals->locks, NUMBER_KEY(lock->identity.address));
	totals->lacks_locks = true;
}

void totals_add(struct totals *totals, const struct totals *more)
{
	totals->started_at = totals->started_at ?: more->started_at;
	totals->ended_at = MAX(totals->ended_at, more->ended_at);
	totals->throttled_seconds += more->throttled_seconds;
	totals->burst_ns += more->burst_ns;
	cpu_split_add(&totals->cpu_split, more->cpu_split);
	cpu_users_add_all(&totals->cpu_users, more->cpu_users);
	totals->probes |= more->probes;
	totals->lacks_locks |= more->lacks_locks;
	totals->lacks_stacks |= more->lacks_stacks || !more->stack_budget;
	totals->lacks_resolved_events |= more->lacks_resolved_events;
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		durations_add(&totals->durations[kind], &more->durations[kind]);
	for_each_value(const struct thread_sums, thread, more->threads)
		add_thread(totals, thread);
	for_each_value(const struct lock_sums, lock, more->locks)
		add_lock(totals, lock);
	totals_add_lines(totals, more);
	blocked_times_add(&totals->blocked_times, more->blocked_times);
	for (enum cost_kind kind = 0; kind < COST_KIND_COUNT; kind++)
		cost_table_merge(totals->costs[kind], more->costs[kind], totals->threads);
	gc_sums_add(&totals->collections, &more->collections);
	pause_sums_add(&totals->pauses, &more->pauses);
	client_sums_add(&totals->client_sums, &more->client_sums);
	totals->longest_pause_ns = MAX(totals->longest_pause_ns, more->longest_pause_ns);
	if (g_hash_table_size(totals->locks) > MAX_LOCKS)
		forget_cheap_locks(totals);
}
