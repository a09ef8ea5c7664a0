#include "history/past_limits.h"

#include "base/words.h"
#include "report/overview.h"

#define SECOND ((int64_t)G_USEC_PER_SEC)
/* A stretch's ends fall between two sweeps, and a finding takes about this long to open. */
#define HARMLESS_GAP_MICROSECONDS (5 * SECOND)
/* A finding closes this long after it was last seen. */
#define CLOSING_MICROSECONDS (10 * SECOND)
/* With less in a stretch at the edge of a finding, its trouble had not begun or was over. */
static const double MIN_LOST_SECONDS = 0.5;
#define MAX_NAMED 3

static void add_gap(struct snapshot *limits, struct gap gap, struct gap within)
{
	gap = (struct gap){MAX(gap.from, within.from), MIN(gap.until, within.until)};
	if (gap.until - gap.from <= HARMLESS_GAP_MICROSECONDS)
		return;

	g_autofree char *from = words_time(gap.from);
	g_autofree char *until = words_time(gap.until);
	g_autofree char *sentence = g_strdup_printf(
		"The history has nothing from %s to %s: the daemon was not running, or no longer "
		"has that part. Ask for a stretch without it.",
		from, until);

	snapshot_blind_spot(limits, sentence);
}

/* From the earliest that one of them can have been born, until the last has exited. */
static struct gap lifetime_of(const struct snapshot *found, const struct coverage *coverage)
{
	struct gap lifetime = {INT64_MAX, coverage->until};

	for_each_pointer(const struct process_snapshot, process, found->processes) {
		double unseen_seconds =
			CLAMP(process->age_seconds - process->watched_seconds, 0, 1e9);

		lifetime.from =
			MIN(lifetime.from, coverage->from - (int64_t)(unseen_seconds * SECOND));
		if (!process->exited)
			lifetime.until = INT64_MAX;
	}
	return lifetime;
}

void add_gap_limits(struct snapshot *limits, const struct coverage *coverage,
		    const struct past_query *query, int64_t history_starts_at,
		    const struct snapshot *found)
{
	struct gap matters = lifetime_of(found, coverage);

	/* Any other target may have had a process that came and went in a gap. */
	if (!query->scope.pids->len)
		matters = (struct gap){MIN(matters.from, history_starts_at), INT64_MAX};
	if (history_starts_at - query->from > HARMLESS_GAP_MICROSECONDS) {
		g_autofree char *start = words_time(history_starts_at);
		g_autofree char *sentence = g_strdup_printf("The history begins at %s.", start);

		add_sentence(limits->limits, sentence);
	}
	add_gap(limits, (struct gap){query->from, coverage->from}, matters);
	for_each_element(const struct gap, gap, coverage->gaps)
		add_gap(limits, *gap, matters);
	add_gap(limits, (struct gap){coverage->until, query->until}, matters);
}

static const struct process_snapshot *with_pid(const GPtrArray *processes, pid_t pid)
{
	for_each_pointer(const struct process_snapshot, process, processes)
		if (process->pid == pid)
			return process;
	return NULL;
}

static bool has_lost_time(const struct process_snapshot *process)
{
	struct lost_time lost = {0};

	lost_time_add(&lost, process);
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		lost.line_seconds += lost.seconds[kind];
	return lost.line_seconds >= MIN_LOST_SECONDS;
}

static bool may_be_within(const struct journal_entry *entry, const struct past_query *query,
			  const struct process_snapshot *process)
{
	int64_t last_seen_at = entry->closed_at ? entry->closed_at - CLOSING_MICROSECONDS
						: query->until + WINDOW_MICROSECONDS;
	bool is_sure = entry->opened_at <= query->until &&
		       MAX(entry->opened_at, last_seen_at - WINDOW_MICROSECONDS) >= query->from;

	return is_sure ||
	       (MAX(entry->opened_at, last_seen_at) >= query->from && has_lost_time(process));
}

/* A worse finding may have taken its place. */
static bool is_among(const GPtrArray *findings, const struct journal_entry *entry)
{
	for_each_pointer(const struct finding, finding, findings)
		if (finding->kind <= entry->kind && with_pid(finding->processes, entry->pid))
			return true;
	return false;
}

static bool is_unwanted(const struct journal_entry *entry, const struct detect_options *own,
			const struct detect_options *daemons)
{
	for_each_element(const struct ignore_rule, rule, own->ignored)
		if (rule->kind == entry->kind && !rule->subject)
			return true;
	return entry->kind <= FINDING_LONG_WAIT &&
	       own->long_wait_seconds > daemons->long_wait_seconds;
}

void add_missed_findings(struct snapshot *limits, const struct past_query *query,
			 const GPtrArray *logged, const struct profile *profile,
			 const struct detect_options *daemons)
{
	const struct snapshot *found = profile_snapshot(profile);
	g_autoptr(GArray) no_rules = array_new(sizeof(struct ignore_rule), NULL);
	g_autoptr(GPtrArray) ignored_too =
		detect(found, &(struct detect_options){query->scope.detect->long_wait_seconds,
						       .ignored = no_rules});
	unsigned int count = 0;

	for_each_pointer(const struct journal_entry, entry, logged) {
		const struct process_snapshot *process = with_pid(found->processes, entry->pid);

		if (!process || !may_be_within(entry, query, process) ||
		    is_among(ignored_too, entry) || is_among(profile_findings(profile), entry) ||
		    is_unwanted(entry, query->scope.detect, daemons))
			continue;

		g_autofree char *opened = words_time(entry->opened_at);
		g_autofree char *sentence = g_strdup_printf(
			"The daemon found %s in pid %d at %s, which this stretch as a whole does "
			"not "
			"show. See `waitwho findings %08x`, or ask for the 20 s before then.",
			finding_kind_name(entry->kind), entry->pid, opened, entry->id);

		snapshot_blind_spot(limits, sentence);
		if (++count == MAX_NAMED)
			return;
	}
}
