#include "compare/comparison.h"

#include <math.h>

#include "compare/caveats.h"
#include "compare/measures.h"

/* A millisecond in each second. */
static const double MIN_LISTED_RATE = 0.001;

const char *trend_name(enum trend trend)
{
	static const char *const names[] = {[TREND_SAME] = "same",
					    [TREND_BETTER] = "better",
					    [TREND_UNSURE] = "unsure",
					    [TREND_WORSE] = "worse"};

	return names[trend];
}

static enum severity severity_of(const struct difference *difference)
{
	const struct finding *finding = latest_measure(difference)->finding;

	return finding ? finding_severity(finding->kind) : SEVERITY_NONE;
}

static double size_of(const struct difference *difference)
{
	double before = difference->in[BEFORE].rate, after = difference->in[AFTER].rate;

	return difference->change == CHANGE_SAME ? MAX(before, after) : fabs(after - before);
}

static int urgency_of(const struct difference *difference)
{
	return is_regression(difference->change) + (difference->change != CHANGE_SAME);
}

static int compare_differences(const void *left, const void *right)
{
	const struct difference *a = *(struct difference *const *)left;
	const struct difference *b = *(struct difference *const *)right;

	if (urgency_of(a) != urgency_of(b))
		return descending(urgency_of(a), urgency_of(b));
	return descending(severity_of(a), severity_of(b)) ?: descending(size_of(a), size_of(b));
}

static void judge_topic(GPtrArray *differences, enum topic topic)
{
	for (guint i = differences->len; i-- > 0;) {
		struct difference *difference = differences->pdata[i];

		if (topic == TOPIC_FINDINGS)
			judge_finding_change(difference);
		else
			judge_waiting_change(difference, topic);
		difference->resource = NULL;
		if (difference->is_duplicate ||
		    (topic != TOPIC_FINDINGS && size_of(difference) < MIN_LISTED_RATE))
			g_ptr_array_remove_index_fast(differences, i);
	}
	g_ptr_array_sort(differences, compare_differences);
}

unsigned int count_findings(const struct comparison *comparison, enum change change)
{
	unsigned int count = 0;

	for_each_pointer(const struct difference, finding, comparison->topics[TOPIC_FINDINGS])
		count += finding->change == change;
	return count;
}

static enum trend trend_of(const struct comparison *comparison, const struct programs *programs)
{
	if (comparison->worst && programs->are_related)
		return TREND_WORSE;
	if (comparison->doubts->len)
		return TREND_UNSURE;
	return count_findings(comparison, CHANGE_GONE) || count_findings(comparison, CHANGE_BETTER)
		       ? TREND_BETTER
		       : TREND_SAME;
}

struct comparison *compare_runs(const struct compared_run runs[SIDE_COUNT])
{
	struct comparison *comparison = g_new0(struct comparison, 1);
	__attribute__((cleanup(programs_clear))) struct programs programs;

	programs_init(&programs, runs);
	comparison->runs = runs;
	for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
		comparison->topics[topic] = g_ptr_array_new_with_free_func(g_free);
	measure_runs(runs, &programs, comparison->topics);
	/* The findings come first, while the resources that they point to are all there. */
	for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
		judge_topic(comparison->topics[topic], topic);
	for_each_pointer(const struct difference, finding, comparison->topics[TOPIC_FINDINGS])
		if (is_regression(finding->change))
			comparison->worst = MAX(comparison->worst, severity_of(finding));
	comparison->doubts = comparison_doubts(runs, &programs, comparison->topics[TOPIC_FINDINGS]);
	comparison->notes = comparison_notes(runs, &programs);
	comparison->trend = trend_of(comparison, &programs);
	return comparison;
}

void comparison_free(struct comparison *comparison)
{
	if (!comparison)
		return;
	for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
		g_ptr_array_unref(comparison->topics[topic]);
	g_ptr_array_unref(comparison->doubts);
	g_ptr_array_unref(comparison->notes);
	g_free(comparison);
}
