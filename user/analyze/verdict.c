#include "analyze/verdict.h"

#include "analyze/cpu_shortage.h"
#include "analyze/doubts.h"
#include "base/words.h"

/* Two sweeps must agree on a hang, and a share of less time is chance. A run of 1 s is enough. */
static const double MIN_RUN_SECONDS = 0.9;
#define MAX_REASONS 12

/* The processes that have one reason in common. */
struct sharers {
	const char *reason;
	const struct process_snapshot *first;
	unsigned int count;
};

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = {[VERDICT_HEALTHY] = "healthy",
					    [VERDICT_UNSURE] = "unsure",
					    [VERDICT_TROUBLE] = "trouble"};

	return names[verdict];
}

static struct judgement judgement_new(void)
{
	return (struct judgement){VERDICT_HEALTHY, g_ptr_array_new_with_free_func(g_free)};
}

static void judgement_clear(void *judgement)
{
	g_ptr_array_unref(((struct judgement *)judgement)->reasons);
}

void verdicts_free(struct verdicts *verdicts)
{
	if (!verdicts)
		return;
	judgement_clear(&verdicts->whole);
	g_array_unref(verdicts->of_processes);
	g_ptr_array_unref(verdicts->suspicions);
	g_ptr_array_unref(verdicts->cpu_bound);
	g_free(verdicts);
}

static void add_all(GPtrArray *reasons, const GPtrArray *more)
{
	for_each_pointer(const char, reason, more)
		g_ptr_array_add(reasons, g_strdup(reason));
}

static void doubt_run(const struct snapshot *snapshot, GPtrArray *reasons)
{
	if (!snapshot->processes->len)
		g_ptr_array_add(reasons, g_strdup("There was no process to watch. Check that the "
						  "target is running, and name it again."));
	else if (snapshot->duration_seconds < MIN_RUN_SECONDS)
		g_ptr_array_add(reasons,
				g_strdup("The run was too short to confirm a hang or to measure "
					 "contention. Watch for 10 s or more."));
	add_all(reasons, snapshot->blind_spots);
}

/* One among others that came or went within a second has had no time to hang. */
static bool was_watched_briefly(const struct snapshot *snapshot,
				const struct process_snapshot *process)
{
	return snapshot->processes->len > 1 && snapshot->duration_seconds >= MIN_RUN_SECONDS &&
	       process->watched_seconds < MIN_RUN_SECONDS &&
	       (process->exited || process->age_seconds < 2 * MIN_RUN_SECONDS);
}

static void gather_sharers(const struct verdicts *verdicts, const struct snapshot *snapshot,
			   GArray *all)
{
	g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < snapshot->processes->len; i++) {
		const GPtrArray *reasons =
			g_array_index(verdicts->of_processes, struct judgement, i).reasons;

		for_each_pointer(char, reason, reasons) {
			if (!g_hash_table_contains(indexes, reason)) {
				g_hash_table_insert(indexes, reason, NUMBER_KEY(all->len));
				*(struct sharers *)array_add(all) =
					(struct sharers){reason, snapshot->processes->pdata[i], 0};
			}
			g_array_index(all, struct sharers,
				      GPOINTER_TO_SIZE(g_hash_table_lookup(indexes, reason)))
				.count++;
		}
	}
}

static char *attribute(const struct snapshot *snapshot, const struct sharers *sharers)
{
	if (snapshot->processes->len == 1)
		return g_strdup(sharers->reason);

	g_autofree char *others = sharers->count > 1
					  ? g_strdup_printf(" and %u more", sharers->count - 1)
					  : g_strdup("");

	return g_strdup_printf("Pid %d (%s)%s: %s", sharers->first->pid, sharers->first->facts.name,
			       others, sharers->reason);
}

/* Adds the processes' own reasons to the whole run's, each once. */
static void sum_up(struct verdicts *verdicts, const struct snapshot *snapshot)
{
	g_autoptr(GArray) all = array_new(sizeof(struct sharers), NULL);
	GPtrArray *reasons = verdicts->whole.reasons;

	gather_sharers(verdicts, snapshot, all);
	for (guint i = 0; i < MIN(all->len, MAX_REASONS); i++)
		g_ptr_array_add(reasons,
				attribute(snapshot, &g_array_index(all, struct sharers, i)));
	if (all->len > MAX_REASONS)
		g_ptr_array_add(reasons,
				g_strdup_printf("There are %u more reasons. Profile one process at "
						"a time, or see each one's in the JSON report.",
						all->len - MAX_REASONS));
}

static void settle(struct judgement *judgement, bool has_finding)
{
	if (has_finding)
		g_ptr_array_set_size(judgement->reasons, 0);
	judgement->verdict = has_finding	       ? VERDICT_TROUBLE
			     : judgement->reasons->len ? VERDICT_UNSURE
						       : VERDICT_HEALTHY;
}

static char *describe_cpu_bound(const struct snapshot *snapshot,
				const struct cpu_shortage *shortage)
{
	const struct process_snapshot *leader = shortage->processes->pdata[0];
	double seconds = 0;

	for_each_pointer(const struct process_snapshot, process, snapshot->processes)
		leader = process->id == shortage->key ? process : leader;
	for_each_pointer(const struct process_snapshot, process, shortage->processes)
		seconds += starved_seconds(process);

	g_autofree char *lost = words_duration(seconds);
	bool is_alone = shortage->processes->len == 1 && shortage->processes->pdata[0] == leader;

	return g_strdup_printf(
		"The work of %s (pid %d)%s is CPU-bound: its threads queued for %s, "
		"behind each other. Only more CPUs, or less work, would speed it up.",
		leader->facts.name, leader->pid, is_alone ? "" : " and its children", lost);
}

static void note_cpu_bound(const struct snapshot *snapshot, GPtrArray *sentences)
{
	g_autoptr(GArray) shortages = find_cpu_shortages(snapshot->processes);

	for_each_element(const struct cpu_shortage, shortage, shortages)
		if (shortage->cause == SHORTAGE_OWN_WORK && sentences->len < MAX_REASONS)
			g_ptr_array_add(sentences, describe_cpu_bound(snapshot, shortage));
}

struct verdicts *judge(const struct snapshot *snapshot, const GPtrArray *findings,
		       const struct detect_options *options)
{
	struct verdicts *verdicts = g_new(struct verdicts, 1);
	g_autoptr(GHashTable) troubled = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) of_run = g_ptr_array_new_with_free_func(g_free);

	*verdicts = (struct verdicts){
		judgement_new(), array_new(sizeof(struct judgement), judgement_clear),
		g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)};
	if (!options->is_unasked)
		note_cpu_bound(snapshot, verdicts->cpu_bound);
	for_each_pointer(const struct finding, finding, findings)
		for_each_pointer(const struct process_snapshot, process, finding->processes)
			g_hash_table_add(troubled, NUMBER_KEY(process->id));
	doubt_run(snapshot, of_run);
	for_each_pointer(const struct process_snapshot, process, snapshot->processes) {
		struct judgement *judgement = array_add(verdicts->of_processes);

		*judgement = judgement_new();
		if (!g_hash_table_contains(troubled, NUMBER_KEY(process->id)) &&
		    !was_watched_briefly(snapshot, process))
			add_doubts(process, options, judgement->reasons);
		if (findings->len && !options->is_unasked &&
		    verdicts->suspicions->len < MAX_REASONS)
			add_suspicions(process, options, verdicts->suspicions);
	}
	add_all(verdicts->whole.reasons, of_run);
	sum_up(verdicts, snapshot);
	settle(&verdicts->whole, findings->len);
	for (guint i = 0; i < snapshot->processes->len; i++) {
		const struct process_snapshot *process = snapshot->processes->pdata[i];
		struct judgement *judgement =
			&g_array_index(verdicts->of_processes, struct judgement, i);

		add_all(judgement->reasons, of_run);
		settle(judgement, g_hash_table_contains(troubled, NUMBER_KEY(process->id)));
	}
	return verdicts;
}
