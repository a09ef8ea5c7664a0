#include "report/diff.h"
#include "report/diff_words.h"
#include "report/json.h"

static json_t *run_json(const struct compared_run *run)
{
	const struct snapshot *snapshot = run->snapshot;

	return with_verdict(json_pack("{ss so so ss? sb}", "file", run->name, "duration_seconds",
				      seconds_json(snapshot->duration_seconds), "time",
				      timestamp_json(snapshot->ended_at), "host", snapshot->host,
				      "complete", !run->shortfall),
			    &run->verdicts->whole);
}

static json_t *side_finding_json(const struct measure *measure)
{
	return measure->finding ? finding_json(measure->finding, NULL) : json_null();
}

static json_t *details_json(const struct difference *difference, enum topic topic)
{
	const struct measure *latest = latest_measure(difference);

	if (topic == TOPIC_METHODS)
		return json_pack("{ss ss? so}", "function", latest->name, "file",
				 frame_file(latest->code), "line",
				 latest->code->line ? json_integer(latest->code->line)
						    : json_null());

	json_t *subject = json_pack("{ss ss}", "kind", difference->type, "name", latest->name);

	if (topic == TOPIC_RESOURCES)
		return subject;
	return json_pack("{ss ss so so so}", "kind", finding_kind_name(latest->finding->kind),
			 "severity", severity_name(finding_severity(latest->finding->kind)),
			 "subject", subject, "before", side_finding_json(&difference->in[BEFORE]),
			 "after", side_finding_json(&difference->in[AFTER]));
}

static json_t *topic_json(const struct comparison *comparison, enum topic topic)
{
	json_t *list = json_array();

	for_each_pointer(const struct difference, difference, comparison->topics[topic]) {
		json_t *entry =
			json_pack("{ss ss so so}", "change", change_name(difference->change),
				  "process", difference->program, "before_rate",
				  seconds_json(difference->in[BEFORE].rate), "after_rate",
				  seconds_json(difference->in[AFTER].rate));

		json_object_update_new(entry, details_json(difference, topic));
		json_array_append_new(list, entry);
	}
	return list;
}

void write_json_diff(const struct comparison *comparison, GString *out)
{
	g_autofree char *summary = describe_trend(comparison);

	write_json(json_pack("{si ss ss so so so so so so so}", "schema", JSON_SCHEMA, "verdict",
			     trend_name(comparison->trend), "summary", summary, "unsure_because",
			     sentences_json(comparison->doubts), "before",
			     run_json(&comparison->runs[BEFORE]), "after",
			     run_json(&comparison->runs[AFTER]), "findings",
			     topic_json(comparison, TOPIC_FINDINGS), "resources",
			     topic_json(comparison, TOPIC_RESOURCES), "blame",
			     topic_json(comparison, TOPIC_METHODS), "notes",
			     sentences_json(comparison->notes)),
		   2, out);
}
