#include "report/diff_words.h"

#include "base/words.h"
#include "report/run.h"

/* "1 finding is new and 2 are gone". */
static char *list_changes(const struct comparison *comparison)
{
	g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);

	for (enum change change = 0; change < CHANGE_SAME; change++) {
		unsigned int count = count_findings(comparison, change);
		g_autofree char *subject =
			parts->len ? g_strdup_printf("%u", count) : words_count(count, "finding");

		if (count)
			g_ptr_array_add(parts, g_strdup_printf("%s %s %s", subject,
							       count > 1 ? "are" : "is",
							       change_name(change)));
	}
	return words_list(parts, CHANGE_SAME);
}

static bool has_moved(const GPtrArray *differences)
{
	const struct difference *first = differences->len ? differences->pdata[0] : NULL;

	return first && first->change != CHANGE_SAME;
}

char *describe_trend(const struct comparison *comparison)
{
	if (comparison->trend == TREND_UNSURE)
		return g_strdup("Cannot tell whether it got worse");
	if (comparison->trend != TREND_SAME) {
		g_autofree char *changes = list_changes(comparison);

		return g_strconcat(comparison->trend == TREND_WORSE ? "It got worse: "
								    : "It got better: ",
				   changes, NULL);
	}

	guint remaining = comparison->runs[AFTER].findings->len;
	const char *lead = has_moved(comparison->topics[TOPIC_RESOURCES]) ||
					   has_moved(comparison->topics[TOPIC_METHODS])
				   ? "No change in the findings, though some waiting has moved"
				   : "No change";

	if (remaining)
		return g_strconcat(lead, ": the trouble from before is still there", NULL);
	return g_strconcat(
		lead, comparison->runs[BEFORE].findings->len ? "" : ": neither run has contention",
		NULL);
}

char *describe_compared_run(const struct compared_run *run)
{
	g_autofree char *what = describe_run(run->snapshot);

	return g_strdup_printf("%s: %s", run->name, what);
}

char *describe_difference(const struct difference *difference, enum topic topic)
{
	const struct measure *measure = latest_measure(difference);
	g_autofree char *method = topic == TOPIC_METHODS ? frame_describe(measure->code) : NULL;

	if (topic == TOPIC_FINDINGS)
		return g_strdup_printf("%s: %s, in %s", finding_kind_title(measure->finding->kind),
				       measure->name, difference->program);
	return g_strdup_printf("%s, in %s", method ?: measure->name, difference->program);
}

char *describe_finding_change(const struct difference *finding)
{
	const struct measure *before = &finding->in[BEFORE], *after = &finding->in[AFTER];

	if (finding->change == CHANGE_SAME && (!before->finding || !after->finding))
		return g_strdup_printf("Threads waited about as much in both runs, but only the %s "
				       "one reports it.",
				       after->finding ? "later" : "earlier");
	if (latest_measure(finding)->finding->kind == FINDING_MEMORY_GROWTH) {
		g_autofree char *earlier = words_bytes(before->bytes_per_second);
		g_autofree char *later = words_bytes(after->bytes_per_second);

		if (!before->finding || !after->finding)
			return g_strdup_printf(after->finding ? "It now grows by %s a second."
							      : "It grew by %s a second before.",
					       after->finding ? later : earlier);
		return g_strdup_printf("It grew by %s a second before, and grows by %s now.",
				       earlier, later);
	}
	if (!before->finding || !after->finding)
		return g_strdup_printf(after->finding
					       ? "On average it now holds up %.2f threads."
					       : "On average it held up %.2f threads before.",
				       latest_measure(finding)->rate);
	return g_strdup_printf("On average it held up %.2f threads before, and holds up %.2f now.",
			       before->rate, after->rate);
}

const char *topic_title(enum topic topic)
{
	return topic == TOPIC_METHODS ? "Who made them wait" : "What they waited for";
}
