/* The JSON report. */
#include "report/json.h"

#include <math.h>

#include "report/report.h"

/* Enough digits for microseconds in a run of ten days. */
#define DIGITS 12

json_t *seconds_json(double seconds)
{
	return json_real(round(seconds * 1e6) / 1e6);
}

static int append(const char *bytes, size_t size, void *out)
{
	g_string_append_len(out, bytes, (gssize)size);
	return 0;
}

/* ASCII only, so that a target's text is harmless on a terminal too. */
void write_json(json_t *root, size_t indent, GString *out)
{
	json_dump_callback(root, append, out,
			   (indent ? JSON_INDENT(indent) : JSON_COMPACT) | JSON_ENSURE_ASCII |
				   JSON_REAL_PRECISION(DIGITS));
	g_string_append_c(out, '\n');
	json_decref(root);
}

json_t *waits_json(const double *wait_seconds)
{
	json_t *waits = json_object();

	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		if (wait_seconds[kind] > 0)
			json_object_set_new(waits, wait_kind_name(kind),
					    seconds_json(wait_seconds[kind]));
	return waits;
}

static json_t *probes_json(unsigned int probes)
{
	static const char *const names[] = {"sched",	  "tick",	"futex", "rb_mutex_lock",
					    "line_probe", "watchpoint", "pmu",	 "heap_walk"};
	json_t *list = json_array();

	for (size_t bit = 0; bit < G_N_ELEMENTS(names); bit++)
		if (probes & 1U << bit)
			json_array_append_new(list, json_string(names[bit]));
	return list;
}

static json_t *threads_json(const GArray *threads)
{
	json_t *list = json_array();

	for_each_element(const struct thread_snapshot, thread, threads)
		json_array_append_new(
			list,
			json_pack("{so ss sb so so so*}", "tid", tid_json(thread), "name",
				  thread->name, "exited", thread->exited, "running_seconds",
				  seconds_json(thread->running_seconds), "wait_seconds",
				  waits_json(thread->wait_seconds), "count", count_json(thread)));
	return list;
}

json_t *sentences_json(const GPtrArray *sentences)
{
	json_t *list = json_array();

	for_each_pointer(const char, sentence, sentences)
		json_array_append_new(list, json_string(sentence));
	return list;
}

json_t *with_verdict(json_t *object, const struct judgement *judgement)
{
	json_object_update_new(object,
			       json_pack("{ss so}", "verdict", verdict_name(judgement->verdict),
					 "unsure_because", sentences_json(judgement->reasons)));
	return object;
}

void add_container_json(json_t *object, const struct process_facts *facts)
{
	const struct container *container = facts->container;

	if (container)
		json_object_update_new(
			object, json_pack("{ss ss ss ss so?}", "node", container->node, "namespace",
					  container->namespace, "pod", container->pod, "container",
					  container->name, "container_pid",
					  facts->container_pid ? json_integer(facts->container_pid)
							       : NULL));
}

static json_t *census_json(const struct heap_survey *survey)
{
	json_t *classes = json_array();

	for_each_element(const struct class_row, row, survey->largest)
		json_array_append_new(classes, json_pack("{ss sI}", "name", row->name, "count",
							 (json_int_t)row->objects));
	return json_pack("{si so sI so}", "walks", survey->walks, "walk_seconds",
			 seconds_json(survey->walk_seconds), "objects", (json_int_t)survey->objects,
			 "classes", classes);
}

static json_t *gc_json(const struct gc_sums *sums)
{
	return json_pack("{sI sI so sb}", "minor_runs", (json_int_t)sums->runs[GENERATION_MINOR],
			 "major_runs", (json_int_t)sums->runs[GENERATION_MAJOR], "seconds",
			 seconds_json(sums->seconds), "is_sampled", sums->is_sampled);
}

/* Under the names that GC.stat has for them. */
static json_t *heap_json(const struct heap_facts *heap)
{
	const struct heap_counters *now = &heap->counters;
	const struct {
		const char *name;
		uint64_t value;
	} counts[] = {
		{"minor_gc_count", now->runs[GENERATION_MINOR]},
		{"major_gc_count", now->runs[GENERATION_MAJOR]},
		{"heap_live_slots", now->live_slots},
		{"old_objects", now->old_objects},
		{"heap_allocated_pages", now->pages},
		{"malloc_increase_bytes", now->malloc_increase},
		{"oldmalloc_increase_bytes", now->old_malloc_increase},
	};
	json_t *entry = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
		json_object_set_new(entry, counts[i].name,
				    json_integer((json_int_t)counts[i].value));
	if (heap->survey)
		json_object_set_new(entry, "census", census_json(heap->survey));
	return entry;
}

json_t *process_identity_json(const struct process_snapshot *process)
{
	const struct process_facts *facts = &process->facts;
	json_t *entry =
		json_pack("{si ss ss ss ss? ss}", "pid", process->pid, "name", facts->name, "title",
			  facts->title ?: facts->name, "runtime", facts->runtime, "runtime_version",
			  facts->runtime_version, "analysis", analysis_name(facts->analysis));

	add_container_json(entry, facts);
	return entry;
}

static json_t *process_json(const struct process_snapshot *process)
{
	const struct process_facts *facts = &process->facts;
	json_t *entry = process_identity_json(process);

	json_object_update_new(entry,
			       json_pack("{sb so so so so so so}", "exited", process->exited,
					 "watched_seconds", seconds_json(process->watched_seconds),
					 "probes", probes_json(process->probes), "running_seconds",
					 seconds_json(process->running_seconds), "wait_seconds",
					 waits_json(process->wait_seconds), "threads",
					 threads_json(process->threads), "limits",
					 sentences_json(facts->limits)));
	if (facts->resident_bytes)
		json_object_set_new(entry, "resident_bytes",
				    json_integer((json_int_t)facts->resident_bytes));
	if (facts->heap.is_read)
		json_object_update_new(entry, json_pack("{so so}", "gc", gc_json(&facts->heap.sums),
							"heap", heap_json(&facts->heap)));
	return entry;
}

void write_json_report(const struct report *report, GString *out)
{
	const struct snapshot *snapshot = report->snapshot;
	json_t *findings = json_array(), *processes = json_array();

	for_each_pointer(const struct finding, finding, report->findings)
		json_array_append_new(findings, finding_json(finding, NULL));
	for (guint i = 0; i < snapshot->processes->len; i++)
		json_array_append_new(processes,
				      with_verdict(process_json(snapshot->processes->pdata[i]),
						   &g_array_index(report->verdicts->of_processes,
								  struct judgement, i)));

	json_t *limits = sentences_json(snapshot->limits);

	for_each_pointer(const char, suspicion, report->verdicts->suspicions)
		json_array_append_new(limits, json_string(suspicion));

	json_t *root =
		with_verdict(json_pack("{si}", "schema", JSON_SCHEMA), &report->verdicts->whole);

	json_object_update_new(
		root, json_pack("{so ss? so sI so so so so}", "time",
				timestamp_json(snapshot->ended_at), "host", snapshot->host,
				"duration_seconds", seconds_json(snapshot->duration_seconds),
				"lost_events", (json_int_t)snapshot->lost_events, "findings",
				findings, "processes", processes, "cpu_bound",
				sentences_json(report->verdicts->cpu_bound), "limits", limits));
	write_json(root, 2, out);
}
