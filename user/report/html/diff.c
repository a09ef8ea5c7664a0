/* The data that a comparison's script draws. user/web/diff_data.d.ts has its shapes. */
#include "report/diff.h"

#include "report/diff_words.h"
#include "report/html/document.h"
#include "report/html/parts.h"

#define MAX_ROWS 50

static json_t *row_json(const struct difference *difference, enum topic topic)
{
	g_autofree char *title = describe_difference(difference, topic);
	json_t *row = json_pack("{ss so so so}", "change", change_name(difference->change), "title",
				short_text_json(title), "before",
				seconds_json(difference->in[BEFORE].rate), "after",
				seconds_json(difference->in[AFTER].rate));

	if (topic != TOPIC_FINDINGS)
		return row;

	const struct finding *finding = latest_measure(difference)->finding;
	g_autofree char *cost = describe_finding_change(difference);

	json_object_update_new(row, json_pack("{ss ss ss?}", "cost", cost, "summary",
					      finding->summary, "advice", finding->advice));
	return row;
}

static json_t *topic_json(const struct comparison *comparison, enum topic topic)
{
	const GPtrArray *differences = comparison->topics[topic];
	json_t *rows = json_array();

	for (guint i = 0; i < differences->len && i < MAX_ROWS; i++)
		json_array_append_new(rows, row_json(differences->pdata[i], topic));
	return json_pack("{so si}", "rows", rows, "omitted",
			 (int)(differences->len - MIN(differences->len, MAX_ROWS)));
}

static json_t *run_json(const struct compared_run *run, bool *was_cut)
{
	g_autofree char *heading = describe_compared_run(run);

	return json_pack("{ss sf so so}", "heading", heading, "seconds",
			 run->snapshot->duration_seconds, "waiters",
			 view_flame_json(run->snapshot, VIEW_WAITERS, was_cut), "holders",
			 view_flame_json(run->snapshot, VIEW_HOLDERS, was_cut));
}

void write_html_diff(const struct comparison *comparison, GString *out)
{
	g_autoptr(GString) text = g_string_new("");
	g_autofree char *headline = describe_trend(comparison);
	json_t *notes = sentences_json(comparison->notes);
	bool was_cut = false;
	json_t *data =
		json_pack("{ss ss so so so so so so so}", "verdict", trend_name(comparison->trend),
			  "headline", headline, "doubts", sentences_json(comparison->doubts),
			  "before", run_json(&comparison->runs[BEFORE], &was_cut), "after",
			  run_json(&comparison->runs[AFTER], &was_cut), "findings",
			  topic_json(comparison, TOPIC_FINDINGS), "resources",
			  topic_json(comparison, TOPIC_RESOURCES), "methods",
			  topic_json(comparison, TOPIC_METHODS), "notes", notes);

	if (was_cut)
		json_array_append_new(
			notes, json_string("The flame graphs leave out their narrowest frames."));
	write_text_diff(comparison, false, text);
	write_diff_page(data, text->str, out);
}
