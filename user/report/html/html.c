/* The HTML report. */
#include <inttypes.h>

#include "analyze/advice.h"
#include "report/activity.h"
#include "report/folding.h"
#include "report/html/document.h"
#include "report/html/parts.h"
#include "report/run.h"

#define MAX_PROCESS_NOTES 12

static void note_limits(const struct snapshot *snapshot, json_t *notes)
{
	g_autoptr(GHashTable) shown = g_hash_table_new(g_str_hash, g_str_equal);

	if (snapshot->lost_events)
		json_array_append_new(notes, json_sprintf("%" PRIu64 " events were lost, so stacks "
							  "are coarser than usual.",
							  snapshot->lost_events));
	for_each_pointer(const char, limit, snapshot->limits)
		json_array_append_new(notes, json_string(limit));
	for_each_pointer(const struct process_snapshot, process, snapshot->processes) {
		if (is_passer_by(snapshot, process))
			continue;
		for_each_pointer(char, limit, process->facts.limits)
			if (g_hash_table_size(shown) < MAX_PROCESS_NOTES &&
			    g_hash_table_add(shown, limit))
				json_array_append_new(
					notes, json_sprintf("On pid %d: %s", process->pid, limit));
	}
}

static json_t *time_json(const struct snapshot *snapshot)
{
	double wait_seconds[WAIT_KIND_COUNT] = {0}, running_seconds = 0;

	for_each_pointer(const struct process_snapshot, process, snapshot->processes) {
		running_seconds += process->running_seconds;
		for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
			wait_seconds[kind] += process->wait_seconds[kind];
	}

	json_t *time = waits_json(wait_seconds);

	json_object_set_new(time, "running", seconds_json(running_seconds));
	return time;
}

static json_t *methods_json(const GArray *folds)
{
	json_t *list = json_array();

	for_each_element(const struct fold, fold, folds)
		json_array_append_new(list, json_pack("{so so}", "place", place_json(fold->stack),
						      "seconds", seconds_json(fold->seconds)));
	return list;
}

static json_t *activity_json(const struct snapshot *snapshot)
{
	g_autoptr(GArray) running = top_running_methods(snapshot);
	g_autoptr(GArray) blocked = top_blocked_methods(snapshot);
	g_autofree char *heap = describe_heap(snapshot);

	return json_pack("{so so ss?}", "running", methods_json(running), "blocked",
			 methods_json(blocked), "heap", heap);
}

static const char *name_global_locks(const struct snapshot *snapshot)
{
	const char *name = NULL;

	for_each_pointer(const struct process_snapshot, process, snapshot->processes) {
		const char *its = advice_for(process->facts.runtime)->global_lock;

		if (its && name && !g_str_equal(its, name))
			return "GVL or GIL";
		name = its ?: name;
	}
	return name ?: "GVL";
}

void write_html_report(const struct report *report, GString *out)
{
	const struct snapshot *snapshot = report->snapshot;
	g_autoptr(GString) text = g_string_new("");
	g_autofree char *heading = describe_run(snapshot);
	const struct judgement *whole = &report->verdicts->whole;
	json_t *limits = json_array(), *dropped = json_array();

	write_text_report(
		&(struct report){snapshot, report->findings, report->verdicts, .colour = false},
		text);
	for_each_pointer(const char, suspicion, report->verdicts->suspicions)
		json_array_append_new(limits, json_string(suspicion));
	for_each_pointer(const char, sentence, report->verdicts->cpu_bound)
		json_array_append_new(limits, json_string(sentence));
	note_limits(snapshot, limits);
	write_report_page(
		with_verdict(
			json_pack("{ss ss ss? so ss? so so so so so so so so}", "heading", heading,
				  "globalLock", name_global_locks(snapshot), "host", snapshot->host,
				  "endedAt", timestamp_json(snapshot->ended_at), "headline",
				  report->findings->len ? NULL : describe_verdict(whole->verdict),
				  "time", time_json(snapshot), "activity", activity_json(snapshot),
				  "cards", cards_json(report, dropped), "graphs",
				  graphs_json(report, dropped), "timeline",
				  tracks_json(report, dropped), "flames",
				  flames_json(report, dropped), "limits", limits, "dropped",
				  dropped),
			whole),
		text->str, out);
}
