#include "aggregate/lines.h"

/* What a line costs a CPU each time that it comes from another, at worst: across sockets. */
static const double TRANSFER_NS = 250;

struct line_sums {
	struct line_facts facts;
	struct cost_table *stalled;
	struct cost_table *writers;
};

static void line_sums_free(void *data)
{
	struct line_sums *sums = data;

	line_facts_clear(&sums->facts);
	cost_table_free(sums->stalled);
	cost_table_free(sums->writers);
	g_free(sums);
}

GHashTable *line_sums_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, line_sums_free);
}

static double stalled_ns(const struct line_facts *facts)
{
	return (double)(facts->stalled_ns[SHARING_FALSE] + facts->stalled_ns[SHARING_TRUE]);
}

static void forget_cheapest(struct totals *totals)
{
	const struct line_sums *cheapest = NULL;

	for_each_value(const struct line_sums, sums, totals->lines)
		if (!cheapest || stalled_ns(&sums->facts) < stalled_ns(&cheapest->facts))
			cheapest = sums;
	if (cheapest)
		g_hash_table_remove(totals->lines, NUMBER_KEY(cheapest->facts.key));
}

static struct line_sums *add_facts(struct totals *totals, const struct line_facts *facts)
{
	struct line_sums *sums = g_hash_table_lookup(totals->lines, NUMBER_KEY(facts->key));

	if (!sums) {
		if (g_hash_table_size(totals->lines) >= MAX_LINES)
			forget_cheapest(totals);
		sums = g_new(struct line_sums, 1);
		line_facts_init(&sums->facts, facts->key);
		sums->stalled = cost_table_new(&totals->stack_budget);
		sums->writers = cost_table_new(&totals->stack_budget);
		g_hash_table_insert(totals->lines, NUMBER_KEY(facts->key), sums);
	}
	line_facts_add(&sums->facts, facts);
	return sums;
}

void process_state_add_lines(struct process_state *process_state,
			     const struct resolved_events *resolved)
{
	struct totals *totals = process_state->totals;
	g_autoptr(GPtrArray) keys = sorted_keys(resolved->lines);

	for (guint i = 0; i < keys->len; i++) {
		const struct line_facts *facts =
			g_hash_table_lookup(resolved->lines, keys->pdata[i]);

		add_facts(totals, facts);
		totals->probes |= (facts->proofs & PROOF_PROBE ? PROBE_LINE : 0) |
				  (facts->proofs & PROOF_WATCHPOINT ? PROBE_WATCHPOINT : 0) |
				  (facts->proofs & PROOF_PMU ? PROBE_PMU : 0);
	}
	for_each_element(const struct line_cost, cost, resolved->line_costs) {
		struct line_sums *sums = g_hash_table_lookup(totals->lines, NUMBER_KEY(cost->line));
		struct attribution of = cost->of;

		of.thread = interval_thread(process_state, of.thread)->thread->id;
		if (sums && cost->stalled_ns)
			cost_table_add(sums->stalled, &of, (double)cost->stalled_ns);
		if (sums && cost->writing_ns)
			cost_table_add(sums->writers, &of, (double)cost->writing_ns);
	}
}

void totals_add_lines(struct totals *totals, const struct totals *more)
{
	for_each_value(const struct line_sums, line, more->lines) {
		struct line_sums *sums = add_facts(totals, &line->facts);

		cost_table_merge(sums->stalled, line->stalled, totals->threads);
		cost_table_merge(sums->writers, line->writers, totals->threads);
	}
}

/* Ticks also land at a load in a tight loop, as in a poll. Only so much of that can be stalls. */
static double most_seconds(const struct process_snapshot *process, const struct line_snapshot *line)
{
	g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
	double running = 0;

	for_each_element(const struct cost, cost, line->stalled) {
		const struct thread_snapshot *thread = find_thread(process, cost->thread);

		if (thread && g_hash_table_add(counted, (void *)thread))
			running += thread->running_seconds;
	}
	if (!line->facts.observed_ns)
		return running;
	return running *
	       MIN(TRANSFER_NS * (double)line->facts.changes / (double)line->facts.observed_ns, 1);
}

static void scale_to(GArray *costs, double seconds)
{
	double total = costs_total(costs);

	for_each_element(struct cost, cost, costs)
		cost->seconds *= seconds / total;
}

static int costliest_first(const void *a, const void *b)
{
	return descending(((const struct line_snapshot *)a)->seconds,
			  ((const struct line_snapshot *)b)->seconds);
}

static bool share_a_variable(const struct line_facts *a, const struct line_facts *b)
{
	for_each_element(const struct line_field, field, a->fields)
		for_each_element(const struct line_field, other, b->fields)
			if (field->place.variable && !field->place.has_common_name &&
			    !g_strcmp0(field->place.variable, other->place.variable))
				return !a->is_type_cache && !b->is_type_cache;
	return false;
}

/* An object that had moved on when it was first named has sums under two keys. */
static struct line_snapshot *snapshot_for(GArray *lines, const struct line_facts *facts)
{
	for_each_element(struct line_snapshot, line, lines)
		if (share_a_variable(&line->facts, facts))
			return line;

	struct line_snapshot *line = array_add(lines);

	*line = (struct line_snapshot){.stalled = costs_new(), .writers = costs_new()};
	line_facts_init(&line->facts, facts->key);
	return line;
}

void describe_lines(struct process_snapshot *process, const struct totals *totals)
{
	if (g_hash_table_size(totals->lines) >= MAX_LINES)
		process_facts_limit(
			&process->facts,
			"There were too many contended cache lines. The cheapest are left out.");
	for_each_value(const struct line_sums, sums, totals->lines) {
		if (stalled_ns(&sums->facts) <= 0)
			continue;

		struct line_snapshot *line = snapshot_for(process->lines, &sums->facts);

		line_facts_add(&line->facts, &sums->facts);
		cost_table_split(sums->stalled, line->stalled);
		cost_table_split(sums->writers, line->writers);
	}
	for_each_element(struct line_snapshot, line, process->lines) {
		double sampled_ns = stalled_ns(&line->facts);

		costs_merge(line->stalled);
		costs_merge(line->writers);
		line->seconds = MIN(sampled_ns / NS_PER_SECOND, most_seconds(process, line));
		scale_to(line->stalled, line->seconds);
		scale_to(line->writers, line->seconds);
		for (enum sharing sharing = 0; sharing < SHARING_COUNT; sharing++)
			process->line_seconds[sharing] += line->seconds *
							  (double)line->facts.stalled_ns[sharing] /
							  sampled_ns;
	}
	g_array_sort(process->lines, costliest_first);
}
