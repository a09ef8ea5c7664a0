#include "analyze/cache_lines.h"

#include <math.h>

#include "analyze/evidence.h"
#include "base/words.h"

/* Ticks catch only part of a stall, so a line that costs a tenth of the time can show as less. */
static const double MIN_CPU_SHARE = 0.04;
/* A dozen ticks, and a fiftieth of a CPU: a nearly idle process can lose much of very little. */
static const double MIN_SECONDS = 0.12;
static const double MIN_CPUS = 0.02;

static double line_cpu_share(const struct process_snapshot *process,
			     const struct line_snapshot *line)
{
	return process->running_seconds > 0 ? MIN(line->seconds / process->running_seconds, 1) : 0;
}

bool is_costly_line(const struct process_snapshot *process, const struct line_snapshot *line)
{
	return line->seconds >= MIN_SECONDS &&
	       line->seconds >= MIN_CPUS * process->watched_seconds &&
	       line_cpu_share(process, line) >= MIN_CPU_SHARE;
}

/* Of the written ones, the first: unlike the costliest, it stays the same. */
const struct line_field *line_main_field(const struct line_snapshot *line)
{
	const struct line_field *found = NULL;

	for_each_element(const struct line_field, field, line->facts.fields)
		if (field->place.name && (!found || field->is_written > found->is_written))
			found = field;
	return found;
}

static json_t *proofs_json(unsigned int proofs)
{
	static const char *const names[] = {"line_probe", "poll", "watchpoint", "pmu", "tick"};
	json_t *list = json_array();

	for (size_t bit = 0; bit < G_N_ELEMENTS(names); bit++)
		if (proofs & 1U << bit)
			json_array_append_new(list, json_string(names[bit]));
	return list;
}

/* The threads that stall on the line, and were never seen to write it. */
static json_t *readers_json(const struct finding *finding)
{
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
	json_t *list = json_array();

	for_each_element(const struct participant, holder, finding->holders)
		g_hash_table_add(listed, (void *)holder->actor.thread);
	for_each_element(const struct participant, waiter, finding->waiters)
		if (finding->holders->len && g_hash_table_add(listed, (void *)waiter->actor.thread))
			json_array_append_new(list, json_pack("{so ss}", "tid",
							      tid_json(waiter->actor.thread),
							      "name", waiter->actor.thread->name));
	return list;
}

static json_t *writes_json(const struct process_snapshot *process, const struct line_snapshot *line)
{
	json_t *list = json_array();

	for_each_element(const struct line_write, write, line->facts.writes) {
		const struct thread_snapshot *thread = find_thread(process, write->thread);

		if (thread)
			json_array_append_new(list,
					      json_pack("{so ss si si}", "tid", tid_json(thread),
							"name", thread->name, "offset",
							write->offset, "size", write->size));
	}
	return list;
}

struct finding *report_line(const struct resource *root, struct subject subject)
{
	const struct line_snapshot *line = root->line;
	struct finding *finding = finding_of(root, subject);

	participants_add_costs(finding->waiters, finding->process, line->stalled, 1);
	participants_add_costs(finding->holders, finding->process, line->writers, 1);
	sum_up(finding, root);
	if (!finding->holders->len)
		finding->holder_unknown = "no thread of this process was caught writing it";
	json_object_update_new(
		finding->evidence,
		json_pack("{ss so sf sf so so}", "source",
			  line->facts.proofs & PROOF_PMU ? "pmu" : "software", "confirmed_by",
			  proofs_json(line->facts.proofs), "cpu_seconds",
			  round(line->seconds * 1000) / 1000, "cpu_share",
			  round(line_cpu_share(root->process, line) * 1000) / 1000, "readers",
			  readers_json(finding), "writes", writes_json(finding->process, line)));
	return finding;
}

char *describe_stalls(const struct finding *finding, const struct line_snapshot *line)
{
	g_autofree char *threads = words_count(count_threads(finding->waiters), "thread");
	g_autofree char *spent = words_duration(line->seconds);

	return g_strdup_printf("%s spent %s (%.0f%% of the CPU time)", threads, spent,
			       percent(line_cpu_share(finding->process, line)));
}

char *describe_readers(const struct finding *finding)
{
	const json_t *readers = json_object_get(finding->evidence, "readers");
	size_t count = json_array_size(readers);
	const char *first = json_string_value(json_object_get(json_array_get(readers, 0), "name"));

	if (count > 1)
		return g_strdup_printf(" \"%s\" and %zu more only read the line.", first,
				       count - 1);
	return count ? g_strdup_printf(" \"%s\" only reads the line.", first) : g_strdup("");
}
