#include "report/overview.h"

#include "analyze/advice.h"
#include "report/json.h"

#define MAX_THREAD_NAMES 100

static void standing_clear(void *standing)
{
	g_free(((struct standing *)standing)->program);
	labels_release(&((struct standing *)standing)->labels);
	g_ptr_array_unref(((struct standing *)standing)->judgement.reasons);
}

static struct judgement judgement_ref(const struct judgement *judgement)
{
	return (struct judgement){judgement->verdict, g_ptr_array_ref(judgement->reasons)};
}

static struct standing standing_of(const struct process_snapshot *process,
				   const struct judgement *judgement)
{
	struct standing standing = {
		workload_labels_of(process),
		process->pid,
		g_strdup(process->facts.title ?: process->facts.script),
		.watched_seconds = process->watched_seconds,
		.lost_seconds = {[WAIT_LOCK] = process->wait_seconds[WAIT_LOCK],
				 [WAIT_GVL] = process->wait_seconds[WAIT_GVL],
				 [WAIT_POOL] = process->wait_seconds[WAIT_POOL],
				 [WAIT_GC] = process->wait_seconds[WAIT_GC] +
					     process->facts.heap.sums.seconds},
		.line_seconds =
			process->line_seconds[SHARING_FALSE] + process->line_seconds[SHARING_TRUE],
		.judgement = judgement_ref(judgement),
	};

	for_each_element(const struct thread_snapshot, thread, process->threads) {
		standing.threads += !thread->exited;
		standing.lost_seconds[WAIT_CPU] += thread->stalled_seconds;
	}
	return standing;
}

struct overview overview_of(const struct snapshot *window, const struct verdicts *verdicts)
{
	GArray *standings = array_new(sizeof(struct standing), standing_clear);

	for (guint i = 0; i < window->processes->len; i++) {
		const struct process_snapshot *process = window->processes->pdata[i];

		if (!process->exited)
			*(struct standing *)array_add(standings) =
				standing_of(process, &g_array_index(verdicts->of_processes,
								    struct judgement, i));
	}
	return (struct overview){standings, judgement_ref(&verdicts->whole)};
}

struct overview overview_ref(const struct overview *overview)
{
	return (struct overview){g_array_ref(overview->standings), judgement_ref(&overview->whole)};
}

void overview_clear(struct overview *overview)
{
	g_clear_pointer(&overview->standings, g_array_unref);
	g_clear_pointer(&overview->whole.reasons, g_ptr_array_unref);
}

static json_t *standing_json(const struct standing *standing)
{
	json_t *lost = waits_json(standing->lost_seconds);
	json_t *entry = json_pack("{si ss ss si so so}", "pid", standing->pid, "process",
				  standing->labels.process, "runtime", standing->labels.runtime,
				  "threads", standing->threads, "watched_seconds",
				  seconds_json(standing->watched_seconds), "lost_seconds", lost);

	if (standing->program)
		json_object_set_new(entry, "program", json_string(standing->program));
	if (standing->line_seconds > 0)
		json_object_set_new(lost, "cache_line", seconds_json(standing->line_seconds));
	add_container_json(entry, &(struct process_facts){.container = standing->labels.container});
	return with_verdict(entry, &standing->judgement);
}

/* `names` is an object, used as a set. */
static void add_name(json_t *names, const char *name)
{
	if (name && json_object_size(names) < MAX_THREAD_NAMES)
		json_object_set_new(names, name, json_null());
}

/* Consumes `names`, after it has added those in the finding's own lists. */
static json_t *thread_names_json(const json_t *finding, json_t *names)
{
	static const char *const lists[] = {"holders", "chain", "waiters"};
	json_t *all = json_array(), *entry;
	const char *name;
	size_t index;

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		json_array_foreach(json_object_get(finding, lists[i]), index, entry)
			add_name(names, json_string_value(json_object_get(entry, "name")));
	json_object_foreach(names, name, entry)
		json_array_append_new(all, json_string(name));
	json_decref(names);
	return all;
}

/* Consumes both. The page asks often, so it gets no stacks. */
static json_t *brief_json(json_t *finding, json_t *names)
{
	const char *kind = json_string_value(json_object_get(finding, "kind"));

	json_object_set_new(finding, "thread_names", thread_names_json(finding, names));
	json_object_del(finding, "waiters");
	json_object_del(finding, "holders");
	json_object_del(finding, "chain");
	json_object_del(finding, "blame");
	json_object_del(finding, "evidence");
	for (enum finding_kind known = 0; known < FINDING_KIND_COUNT; known++)
		if (!g_strcmp0(kind, finding_kind_name(known)))
			json_object_set_new(
				finding, "title",
				json_string(finding_title(known, json_string_value(json_object_get(
									 finding, "runtime")))));
	return finding;
}

static json_t *open_brief_json(const struct finding *finding)
{
	json_t *names = json_object();

	for_each_element(const struct participant, holder, finding->holders)
		add_name(names, holder->actor.thread->name);
	for_each_element(const struct hop, hop, finding->chain)
		add_name(names, hop->actor.thread->name);
	for_each_element(const struct participant, waiter, finding->waiters)
		add_name(names, waiter->actor.thread->name);
	return brief_json(finding_json(finding, &(struct json_extent){0}), names);
}

void write_overview(const struct overview *overview, const GPtrArray *open, const GPtrArray *closed,
		    GString *out)
{
	json_t *processes = json_array(), *findings = json_array();

	for_each_element(const struct standing, standing, overview->standings)
		json_array_append_new(processes, standing_json(standing));
	for_each_pointer(const struct finding, finding, open)
		json_array_append_new(findings, open_brief_json(finding));
	for_each_pointer(const char, line, closed)
		json_array_append_new(findings,
				      brief_json(json_loads(line, 0, NULL), json_object()));
	write_json(with_verdict(json_pack("{si so so}", "schema", JSON_SCHEMA, "processes",
					  processes, "findings", findings),
				&overview->whole),
		   0, out);
}
