#include "engine/recording.h"

#include <inttypes.h>

#include "control.h"
#include "engine/history.h"
#include "engine/lifetimes.h"
#include "process/cgroup.h"

#define MAX_LISTED_PROCESSES 4096

struct member {
	struct ledger *ledger;
	struct account *account;
	struct process_snapshot *process; /* NULL until it has had a page */
	bool is_complete;
	bool has_timeline;
};

struct recording {
	struct recording_options options;
	double started_at;
	GPtrArray *members; /* in the order in which they were met */
	GHashTable *by_ledger;
	unsigned int live_processes;
	uint64_t dropped_processes;
	uint64_t lost_events;
	bool lacks_hangs;
	GPtrArray *limits;

	struct lifetimes *lifetimes;
	GPtrArray *past_hangs;
	struct snapshot *snapshot;
	GPtrArray *findings;
};

static void member_free(void *data)
{
	struct member *member = data;

	g_clear_pointer(&member->process, process_snapshot_free);
	account_free(member->account);
	ledger_count_timelines(member->ledger, -member->has_timeline);
	ledger_unref(member->ledger);
	g_free(member);
}

static struct member *member_of(const struct recording *recording, const struct update *update)
{
	return g_hash_table_lookup(recording->by_ledger, update->ledger);
}

static void admit(struct recording *recording, const struct update *update)
{
	struct member *member = g_new(struct member, 1);

	*member = (struct member){ledger_ref(update->ledger), .account = account_new(MAX_STACKS),
				  .has_timeline = recording->options.timeline != NULL};
	ledger_count_timelines(member->ledger, member->has_timeline);
	g_ptr_array_add(recording->members, member);
	g_hash_table_insert(recording->by_ledger, update->ledger, member);
}

static void admit_roots(struct recording *recording, const struct round *round, const GArray *roots)
{
	for_each_element(const pid_t, pid, roots)
		for_each_element(const struct update, update, round->updates)
			if (update->process->pid == *pid && !update->process->exited &&
			    !member_of(recording, update))
				admit(recording, update);
}

static void note_limit(struct recording *recording, const char *limit)
{
	if (!g_ptr_array_find_with_equal_func(recording->limits, limit, g_str_equal, NULL))
		g_ptr_array_add(recording->limits, g_strdup(limit));
}

/* The pids count at the start only, since they get reused. */
static void admit_newcomers(struct recording *recording, const struct round *round, bool is_start)
{
	const struct recording_options *options = &recording->options;
	bool lacks_cgroups = false;
	g_autoptr(GArray) roots = options->cgroup ? cgroup_pids(options->cgroup, &lacks_cgroups)
						  : array_new(sizeof(pid_t), NULL);
	bool takes_all =
		!options->cgroup && !options->pod && !(options->pids && options->pids->len);

	if (lacks_cgroups)
		note_limit(recording, TOO_MANY_CGROUPS);
	if (options->pids && is_start)
		g_array_append_vals(roots, options->pids->data, options->pids->len);
	for_each_element(const struct update, update, round->updates) {
		const struct process_snapshot *process = update->process;

		if (!process->exited &&
		    (member_of(recording, update) ||
		     (options->pod && container_is_in(process->facts.container, options->pod))))
			g_array_append_val(roots, process->pid);
	}

	g_autoptr(GHashTable) family = takes_all ? NULL : family_of(round->snapshot, roots);

	/* A report is headed by its first process. */
	if (is_start)
		admit_roots(recording, round, roots);
	recording->live_processes = 0;
	for_each_element(const struct update, update, round->updates) {
		const struct process_snapshot *process = update->process;
		bool was_dead = process->exited && (is_start || account_is_empty(update->page));

		if (!member_of(recording, update) && !was_dead &&
		    (takes_all || g_hash_table_contains(family, NUMBER_KEY(process->pid))))
			admit(recording, update);
		recording->live_processes += !process->exited && member_of(recording, update);
	}
}

struct recording *recording_new(struct recording_options options, const struct round *start)
{
	struct recording *recording = g_new(struct recording, 1);

	*recording = (struct recording){
		.options = options,
		.started_at = start ? start->at : 0,
		.members = g_ptr_array_new_with_free_func(member_free),
		.by_ledger = g_hash_table_new(NULL, NULL),
		.limits = g_ptr_array_new_with_free_func(g_free),
		.lifetimes = lifetimes_new(),
		.past_hangs = g_ptr_array_new_with_free_func(finding_free),
		.snapshot = snapshot_new(),
		.findings = g_ptr_array_new(),
	};
	if (start)
		admit_newcomers(recording, start, true);
	return recording;
}

void recording_free(struct recording *recording)
{
	if (!recording)
		return;
	g_ptr_array_unref(recording->findings);
	snapshot_free(recording->snapshot);
	g_ptr_array_unref(recording->past_hangs);
	lifetimes_free(recording->lifetimes);
	g_ptr_array_unref(recording->limits);
	g_hash_table_unref(recording->by_ledger);
	g_ptr_array_unref(recording->members);
	g_free(recording);
}

/* Makes room by forgetting the processes that came and went without waiting for a lock. */
static void forget_dull_processes(struct recording *recording)
{
	for (guint i = recording->members->len; i-- > 1;) {
		const struct member *member = recording->members->pdata[i];

		if (member->is_complete &&
		    (i >= MAX_PROCESSES || !account_has_locks(member->account))) {
			g_hash_table_remove(recording->by_ledger, member->ledger);
			g_ptr_array_remove_index(recording->members, i);
			recording->dropped_processes++;
		}
	}
}

static void add_pages(struct recording *recording, const struct round *round)
{
	for_each_element(const struct update, update, round->updates) {
		struct member *member = member_of(recording, update);

		if (!member)
			continue;
		account_add(member->account, update->page);
		if (member->has_timeline)
			timeline_add(recording->options.timeline, update->process->id,
				     update->page);
		g_clear_pointer(&member->process, process_snapshot_free);
		member->process =
			ledger_snapshot(member->ledger, member->account, update->is_stale);
		member->is_complete = update->is_last;
	}
	recording->lost_events += round->snapshot->lost_events;
	for_each_pointer(const char, limit, round->snapshot->limits)
		note_limit(recording, limit);
}

static struct snapshot *take_snapshot(const struct recording *recording, double now)
{
	struct snapshot *snapshot = snapshot_new();

	snapshot->duration_seconds = now - recording->started_at;
	snapshot->lost_events = recording->lost_events;
	for_each_pointer(const struct member, member, recording->members)
		if (member->process)
			g_ptr_array_add(snapshot->processes,
					(void *)process_snapshot_ref(member->process));
	for_each_pointer(const char, limit, recording->limits)
		g_ptr_array_add(snapshot->limits, g_strdup(limit));
	if (recording->dropped_processes)
		g_ptr_array_add(snapshot->limits,
				g_strdup_printf("There were too many processes to list: %" PRIu64
						" are left out.",
						recording->dropped_processes));
	return snapshot;
}

void recording_add(struct recording *recording, const struct round *round, bool was_interrupted)
{
	g_autoptr(GPtrArray) old_findings = recording->findings;

	admit_newcomers(recording, round, false);
	add_pages(recording, round);
	if (recording->members->len > MAX_LISTED_PROCESSES)
		forget_dull_processes(recording);
	snapshot_free(recording->snapshot);
	recording->snapshot = take_snapshot(recording, round->at);
	recording->findings = detect(recording->snapshot, recording->options.detect);
	if (!history_update(recording->past_hangs, old_findings, recording->findings,
			    was_interrupted))
		recording->lacks_hangs = true;
	if (recording->lacks_hangs)
		g_ptr_array_add(
			recording->snapshot->limits,
			g_strdup("There were too many hangs to list all those that have ended."));
	lifetimes_update(recording->lifetimes, recording->findings, g_get_real_time());
}

unsigned int recording_live_processes(const struct recording *recording)
{
	return recording->live_processes;
}

struct snapshot *recording_snapshot(const struct recording *recording)
{
	return recording->snapshot;
}

GPtrArray *recording_findings(const struct recording *recording)
{
	return recording->findings;
}
