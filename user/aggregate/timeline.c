#include "aggregate/timeline.h"

#include "aggregate/records.h"

/* A wait that timed out is taken up again within this, and ticks come this close to their time. */
#define WAIT_GAP_NS 200000
#define GVL_HOLD_GAP_NS 1000000
#define FIRST_GRAIN_NS 125000
/* Of an interval: less would not show. */
#define MIN_UNLOGGED_PART 200

static void free_costs(void *table)
{
	cost_table_free(table);
}

struct timeline *timeline_new(void)
{
	struct timeline *timeline = g_new(struct timeline, 1);

	*timeline = (struct timeline){
		.spans = array_new(sizeof(struct span), NULL),
		.tracks = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.in_idle = g_hash_table_new_full(NULL, NULL, NULL, free_costs),
		.stack_budget = MAX_STACKS,
	};
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	g_array_unref(timeline->spans);
	g_hash_table_unref(timeline->tracks);
	g_hash_table_unref(timeline->in_idle);
	g_free(timeline);
}

static struct track *find_track(const struct timeline *timeline, uint32_t process, thread_id thread)
{
	return g_hash_table_lookup(timeline->tracks, pair_key(process, thread));
}

const struct track *timeline_track(const struct timeline *timeline, uint32_t process,
				   thread_id thread)
{
	return find_track(timeline, process, thread);
}

static int ascending(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* A series is one thread's waits, or holds, of one kind. */
static int compare_series(const struct span *a, const struct span *b)
{
	int order = ascending(a->process, b->process) ?: ascending(a->thread, b->thread);

	return order ?: ascending(a->is_hold, b->is_hold) ?: ascending(a->kind, b->kind);
}

static int by_series_and_time(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return compare_series(a, b) ?: ascending(a->start, b->start);
}

/* Each takes `next` into `earlier` and returns true, if they belong together. */
static bool join(struct span *earlier, const struct span *next)
{
	uint64_t gap_ns = next->goes_on				    ? WAIT_GAP_NS
			  : next->is_hold && next->kind == WAIT_GVL ? GVL_HOLD_GAP_NS
								    : 0;

	if (earlier->lock != next->lock || next->start > earlier->end + gap_ns)
		return false;
	earlier->end = MAX(earlier->end, next->end);
	earlier->ns = earlier->end - earlier->start;
	return true;
}

static bool merge(struct span *earlier, const struct span *next, uint64_t grain_ns)
{
	if (earlier->start / grain_ns != next->start / grain_ns)
		return false;
	earlier->end = MAX(earlier->end, next->end);
	earlier->ns += next->ns;
	earlier->lock = earlier->lock == next->lock ? next->lock : 0;
	earlier->is_merged = true;
	return true;
}

/* One pass over sorted spans: with no grain it joins the parts of one, else merges short ones.
 */
static void condense(GArray *spans, uint64_t grain_ns)
{
	struct span *open = NULL;
	guint count = 0;

	for_each_element(const struct span, next, spans) {
		bool takes_part = grain_ns ? next->end - next->start < grain_ns : !next->is_merged;

		if (takes_part && open && !compare_series(open, next) &&
		    (grain_ns ? merge(open, next, grain_ns) : join(open, next)))
			continue;

		struct span *kept = &g_array_index(spans, struct span, count++);

		*kept = *next;
		open = takes_part ? kept : open;
	}
	g_array_set_size(spans, count);
}

static void tidy(struct timeline *timeline)
{
	GArray *spans = timeline->spans;

	g_array_sort(spans, by_series_and_time);
	condense(spans, 0);
	if (timeline->grain_ns)
		condense(spans, timeline->grain_ns);
	while (spans->len > MAX_SPANS && timeline->grain_ns <= timeline->end - timeline->start) {
		timeline->grain_ns = 2 * timeline->grain_ns ?: FIRST_GRAIN_NS;
		condense(spans, timeline->grain_ns);
	}
	timeline->tidy_count = spans->len;
}

static void add_track(struct timeline *timeline, uint32_t process, const struct totals *totals,
		      const struct thread_record *thread)
{
	struct track *track = find_track(timeline, process, thread->id);

	if (!track && g_hash_table_size(timeline->tracks) >= MAX_TIMELINE_THREADS) {
		timeline->lacks_threads = true;
		return;
	}
	if (!track) {
		track = g_new0(struct track, 1);
		track->start = CLAMP(thread->met_at, totals->started_at, totals->ended_at);
		g_hash_table_insert(timeline->tracks, pair_key(process, thread->id), track);
	}
	track->end = MAX(thread->exited ? thread->seen_at : totals->ended_at, track->start);
	track->seen_at = thread->exited ? 0 : thread->seen_at;
}

static void add_logged(struct timeline *timeline, struct span span)
{
	struct track *track = find_track(timeline, span.process, span.thread);

	if (!track || span.end <= timeline->start)
		return;
	span.start = MAX(span.start, timeline->start);
	span.ns = span.end - span.start;
	track->start = MIN(track->start, span.start);
	if (!span.is_hold)
		track->unlogged_ns[span.kind] -= (int64_t)span.ns;
	g_array_append_val(timeline->spans, span);
}

/* A span may come an interval before its kernel counter, so a debt is carried over. */
static void add_unlogged(struct timeline *timeline, uint32_t process, const struct totals *totals,
			 const struct thread_sums *sums)
{
	struct track *track = find_track(timeline, process, sums->thread->id);

	for (enum wait_kind kind = 0; track && kind < WAIT_KIND_COUNT; kind++) {
		int64_t ns = track->unlogged_ns[kind] += (int64_t)sums->wait_ns[kind];

		if (ns <= (int64_t)((totals->ended_at - totals->started_at) / MIN_UNLOGGED_PART))
			continue;

		uint64_t start =
			MIN(MAX(totals->started_at, track->start), track->end - (uint64_t)ns);

		*(struct span *)array_add(timeline->spans) =
			(struct span){MAX(start, timeline->start),
				      track->end,
				      (uint64_t)ns,
				      0,
				      process,
				      sums->thread->id,
				      kind,
				      .is_merged = true};
		timeline->spread_ns += kind == WAIT_IDLE || kind == WAIT_CPU ? 0 : (uint64_t)ns;
		track->unlogged_ns[kind] = 0;
	}
}

static void add_idle(struct timeline *timeline, uint32_t process, const struct totals *totals)
{
	struct cost_table *table = g_hash_table_lookup(timeline->in_idle, NUMBER_KEY(process));

	if (timeline->lacks_threads)
		return;
	if (!table) {
		table = cost_table_new(&timeline->stack_budget);
		g_hash_table_insert(timeline->in_idle, NUMBER_KEY(process), table);
	}
	cost_table_merge(table, totals->timeline_events->in_idle, totals->threads);
}

/* Adds each pool's lock to `followers`, with each of its followers and with no thread. */
static void add_idle_pool(struct timeline *timeline, uint32_t process, const struct idle_pool *pool,
			  GHashTable *followers)
{
	struct cost_table *table = g_hash_table_lookup(timeline->in_idle, NUMBER_KEY(process));

	for_each_element(const struct cost, cost, pool->costs) {
		struct track *track = find_track(timeline, process, cost->thread);
		double ns = cost->seconds * NS_PER_SECOND;

		if (!track)
			continue;
		g_hash_table_add(followers, NUMBER_KEY(hash_mix(pool->lock, 0)));
		g_hash_table_add(followers, NUMBER_KEY(hash_mix(pool->lock, cost->thread)));
		track->unlogged_ns[WAIT_LOCK] -= (int64_t)ns;
		track->unlogged_ns[WAIT_IDLE] += (int64_t)ns;
		if (table)
			cost_table_add(table,
				       &(struct attribution){cost->stack, cost->thread, 0, ns}, ns);
	}
}

static void add_spans(struct timeline *timeline, uint32_t process, const GArray *spans,
		      GHashTable *followers)
{
	for_each_element(const struct span, logged, spans) {
		struct span span = *logged;
		void *key = NUMBER_KEY(hash_mix(span.lock, span.is_hold ? 0 : span.thread));

		span.process = process;
		if (span.lock && g_hash_table_contains(followers, key)) {
			if (span.is_hold)
				continue;
			span.kind = WAIT_IDLE;
			span.lock = 0;
		}
		add_logged(timeline, span);
	}
}

void timeline_add(struct timeline *timeline, uint32_t process, const struct totals *totals,
		  const GArray *idle_pools)
{
	g_autoptr(GHashTable) followers = g_hash_table_new(NULL, NULL);

	timeline->start = MIN(timeline->start ?: totals->started_at, totals->started_at);
	timeline->end = MAX(timeline->end, totals->ended_at);
	for_each_value(const struct thread_sums, sums, totals->threads)
		add_track(timeline, process, totals, sums->thread);
	if (totals->timeline_events)
		add_idle(timeline, process, totals);
	for (guint i = 0; idle_pools && i < idle_pools->len; i++)
		add_idle_pool(timeline, process, &g_array_index(idle_pools, struct idle_pool, i),
			      followers);
	if (totals->timeline_events)
		add_spans(timeline, process, totals->timeline_events->spans, followers);
	for_each_value(const struct thread_sums, sums, totals->threads)
		add_unlogged(timeline, process, totals, sums);
	if (timeline->spans->len > 2 * MAX(timeline->tidy_count, MAX_SPANS))
		tidy(timeline);
}

void timeline_finish(struct timeline *timeline)
{
	tidy(timeline);
	for_each_element(const struct span, span, timeline->spans) {
		struct track *track = find_track(timeline, span->process, span->thread);

		track->spans = track->spans ?: span;
		track->count++;
	}
}

GArray *timeline_idle_costs(const struct timeline *timeline, uint32_t process)
{
	const struct cost_table *table =
		g_hash_table_lookup(timeline->in_idle, NUMBER_KEY(process));
	GArray *costs = costs_new();

	if (table)
		cost_table_split(table, costs);
	return costs;
}
