#include "monitor/inherited.h"

/* The time that this daemon gets to find one again. Growth shows only over minutes. */
static const double SEARCH_SECONDS = 30;
static const double GROWTH_SEARCH_SECONDS = 1800;
/* By then every process has been met. */
static const double MEETING_SECONDS = 3;
/* An entry's time is rounded down, and an age is that at the sweep. */
static const double SLACK_SECONDS = 2;

/* Else its pid has been reused. */
static bool is_old_enough(const struct process_snapshot *process, const struct journal_entry *entry)
{
	return process->age_seconds + SLACK_SECONDS >=
	       (double)(g_get_real_time() - entry->opened_at) / G_USEC_PER_SEC;
}

static bool hits_its_process(const struct finding *finding, const struct journal_entry *entry)
{
	for_each_pointer(const struct process_snapshot, process, finding->processes)
		if (process->pid == entry->pid && is_old_enough(process, entry))
			return true;
	return false;
}

void inherit(GPtrArray *inherited, struct finding *finding)
{
	struct journal_entry *same_key = NULL, *same_kind = NULL;
	unsigned int of_kind = 0;

	for_each_pointer(struct journal_entry, entry, inherited) {
		if (entry->kind != finding->kind || !hits_its_process(finding, entry))
			continue;
		same_key = entry->key == finding->key ? entry : same_key;
		same_kind = entry;
		of_kind++;
	}

	/* A hang's key goes by its costliest lock, which may be another now. */
	struct journal_entry *same = same_key
					     ?: of_kind == 1 && finding_is_hang(finding) ? same_kind
											 : NULL;

	if (!same)
		return;
	finding->id = same->id;
	finding->opened_at = same->opened_at;
	g_ptr_array_remove(inherited, same);
}

struct journal_entry *take_ended(GPtrArray *inherited, const struct snapshot *processes,
				 double seconds)
{
	for (guint i = 0; i < inherited->len; i++) {
		const struct journal_entry *entry = inherited->pdata[i];
		double longest = entry->kind == FINDING_MEMORY_GROWTH ? GROWTH_SEARCH_SECONDS
								      : SEARCH_SECONDS;

		if (seconds >
		    (find_live_process(processes, entry->pid) ? longest : MEETING_SECONDS))
			return g_ptr_array_steal_index(inherited, i);
	}
	return NULL;
}
