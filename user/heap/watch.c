#include "heap/watch.h"

#include "heap/growth.h"

/* A young process that gains this many names in a sweep is loading its code, and its history starts
 * anew. */
#define LOADING_NAMES 64
static const double MAX_LOADING_AGE_SECONDS = 300;
/* The daemon reads a cgroup's files, and the size of a process with no heap to read, this seldom.
 */
#define SWEEPS_PER_FULL_LOOK 10
/* The least time from one walk to the next. It grows to this part of the time since the first. */
static const double PROFILED_WALK_GAP_SECONDS = 2.5, WALK_GAP_SECONDS = 4, WALK_BACKOFF = 0.125;
/* Suspicion comes and goes. After this many gaps without it, the walks are forgotten. */
#define GAPS_TO_FORGET 8

struct heap_watch {
	const struct runtime *runtime;
	struct walk_budget *budget;
	struct node *node;
	uint64_t start_ns;    /* of the process */
	struct gc_sums ticks; /* since the last sweep */
	bool is_untimed;
	bool is_walking;
	unsigned int walks;
	struct census *first, *latest;
};

struct heap_watch *heap_watch_new(const struct runtime *runtime, struct walk_budget *budget,
				  struct node *node, uint64_t start_ns)
{
	return g_memdup2(&(struct heap_watch){runtime, budget, node, .start_ns = start_ns},
			 sizeof(struct heap_watch));
}

static void forget_walks(struct heap_watch *watch)
{
	g_clear_pointer(&watch->first, census_unref);
	g_clear_pointer(&watch->latest, census_unref);
	watch->walks = 0;
}

static void set_walking(struct heap_watch *watch, bool is_walking)
{
	if (is_walking != watch->is_walking)
		(is_walking ? walk_budget_join : walk_budget_leave)(watch->budget);
	watch->is_walking = is_walking;
}

void heap_watch_free(struct heap_watch *watch)
{
	set_walking(watch, false);
	forget_walks(watch);
	g_free(watch);
}

static const struct heap_ops *heap_ops_of(const struct heap_watch *watch)
{
	return watch->runtime->ops ? watch->runtime->ops->heap : NULL;
}

void heap_watch_add_ticks(struct heap_watch *watch, const struct counter_key *key, uint64_t ns,
			  struct resolved_events *resolved)
{
	if (!heap_ops_of(watch))
		return;

	struct gc_cause cause = heap_ops_of(watch)->explain_reason(key->cause.site);
	struct gc_sums *ticks = &watch->ticks;
	double seconds = seconds_from_ns(ns);

	ticks->seconds += seconds;
	ticks->weights[cause.generation][cause.trigger] += seconds;
	*(struct collecting *)array_add(resolved->collecting) =
		(struct collecting){{.thread = key->thread}, ns};
}

static uint64_t gain(uint64_t before, uint64_t now)
{
	return now - MIN(before, now);
}

static void sum_collections(struct heap_watch *watch, const struct heap_counters *before,
			    const struct heap_counters *now, struct gc_sums *sums)
{
	double timed_seconds = seconds_from_ns(gain(before->collecting_ns, now->collecting_ns));
	uint64_t begun = 0;

	*sums = watch->ticks;
	for (enum generation generation = 0; generation < GENERATION_COUNT; generation++) {
		sums->runs[generation] = gain(before->runs[generation], now->runs[generation]);
		begun += sums->runs[generation];
	}
	/* A program can switch the clock off. A run is counted as it starts, and timed as it ends.
	 */
	if (timed_seconds > 0)
		watch->is_untimed = false;
	else if (!now->collecting_ns || begun > now->is_collecting)
		watch->is_untimed = true;
	sums->is_sampled = watch->is_untimed;
	if (!watch->is_untimed)
		sums->seconds = timed_seconds;
	if (watch->ticks.seconds <= 0)
		sums->weights[now->latest_cause.generation][now->latest_cause.trigger] =
			timed_seconds;
}

static bool is_loading(const struct heap_watch *watch, const struct heap_counters *before,
		       const struct heap_counters *now)
{
	return gain(before->names, now->names) >= LOADING_NAMES &&
	       seconds_since_boot() - seconds_from_ns(watch->start_ns) < MAX_LOADING_AGE_SECONDS;
}

static bool is_full_look(const struct heap_poll *poll)
{
	return poll->is_profiled || poll->was_backed_off || poll->sweep % SWEEPS_PER_FULL_LOOK == 0;
}

static void extend_history(const struct heap_watch *watch, const struct heap_poll *poll,
			   struct heap_facts *heap, double memory_bytes)
{

	struct heap_history *before = heap->history;
	struct heap_sample sample = {monotonic_seconds(), heap->counters, memory_bytes,
				     .has_cgroup = is_full_look(poll)};
	g_autofree char *membership =
		sample.has_cgroup ? process_read_proc(poll->process, "cgroup") : NULL;

	if (membership) {
		struct memory_limit limit = node_memory_limit(watch->node, membership);

		sample.limit_bytes = limit.bytes;
		sample.in_cgroup_bytes = limit.used_bytes;
	}
	sample.has_cgroup = membership != NULL;
	heap->history = heap_history_add(before, &sample);
	heap_history_unref(before);
}

static void add_census(struct heap_watch *watch, struct heap_facts *heap, struct census *census)
{

	census->runs =
		heap->counters.runs[GENERATION_MINOR] + heap->counters.runs[GENERATION_MAJOR];
	census_follow(census, watch->latest);

	g_autoptr(GPtrArray) gainers = census_gainers(census);

	for_each_pointer(struct collection, gainer, gainers)
		gainer->element = heap_ops_of(watch)->weigh(watch->runtime->state, gainer);
	g_clear_pointer(&watch->latest, census_unref);
	watch->latest = census;
	watch->first = watch->first ?: census_ref(census);
	heap_survey_unref(heap->survey);
	heap->survey = heap_survey_new(watch->first, census, ++watch->walks);
}

static bool is_walk_due(struct heap_watch *watch, struct heap_facts *heap, bool is_profiled)
{
	enum probe_mode mode = watch->budget ? walk_budget_mode(watch->budget) : PROBE_NEVER;
	double gap = is_profiled ? PROFILED_WALK_GAP_SECONDS : WALK_GAP_SECONDS, rested = gap;

	if (watch->latest) {
		rested = monotonic_seconds() - watch->latest->started_at;
		if (!is_profiled)
			gap = MAX(gap, WALK_BACKOFF * (watch->latest->started_at -
						       watch->first->started_at));
	}
	if (mode == PROBE_NEVER || rested < gap)
		return false;
	if (mode == PROBE_ALWAYS || is_growth_suspected(heap->history, is_profiled))
		return true;
	if (!is_profiled && rested > GAPS_TO_FORGET * gap) {
		forget_walks(watch);
		g_clear_pointer(&heap->survey, heap_survey_unref);
	}
	return false;
}

/* Finding a collection's owner reads every class's constants, so it is tried once for each. */
static remote_addr collection_to_name(const struct heap_watch *watch)
{
	const struct collection *fastest = watch->latest ? census_fastest(watch->latest) : NULL;

	return fastest && fastest->address != watch->latest->names.address ? fastest->address : 0;
}

static void walk_on(struct heap_watch *watch, struct heap_facts *heap, bool is_profiled)
{

	set_walking(watch, true);

	double seconds = walk_budget_share(watch->budget, is_profiled, monotonic_seconds());

	if (seconds <= 0)
		return;

	double began = thread_cpu_seconds();
	struct census *census = heap_ops_of(watch)->walk(watch->runtime->state, began + seconds,
							 collection_to_name(watch));

	set_walking(watch, !census);
	if (census && g_hash_table_size(census->classes))
		add_census(watch, heap, census);
	else if (census)
		census_unref(census);
	walk_budget_spend(watch->budget, thread_cpu_seconds() - began);
}

void heap_watch_start(struct heap_watch *watch, struct heap_facts *heap)
{

	heap->is_read = heap_ops_of(watch) &&
			heap_ops_of(watch)->read_counters(watch->runtime->state, &heap->counters);
}

void heap_watch_poll(struct heap_watch *watch, const struct heap_poll *poll,
		     struct process_facts *facts)
{
	struct heap_facts *heap = &facts->heap;
	struct heap_counters now;
	struct memory_use use;

	heap->sums = (struct gc_sums){0};
	if (!poll->process || !(heap_ops_of(watch) || is_full_look(poll)) ||
	    !process_memory_use(poll->process, &use))
		return;
	facts->resident_bytes = use.resident_bytes;
	if (!heap->is_read) {
		heap_watch_start(watch, heap);
		return;
	}
	if (!heap_ops_of(watch)->read_counters(watch->runtime->state, &now))
		return;
	sum_collections(watch, &heap->counters, &now, &heap->sums);
	watch->ticks = (struct gc_sums){0};
	if (is_loading(watch, &heap->counters, &now)) {
		g_clear_pointer(&heap->history, heap_history_unref);
		forget_walks(watch);
	}
	heap->counters = now;
	extend_history(watch, poll, heap, (double)use.anonymous_bytes);
	if (poll->may_walk && (watch->is_walking || is_walk_due(watch, heap, poll->is_profiled)))
		walk_on(watch, heap, poll->is_profiled);
}
