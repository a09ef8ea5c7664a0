#include "engine/profile.h"

#include <inttypes.h>

#include "analyze/idle_pools.h"
#include "analyze/keys.h"
#include "analyze/past_hangs.h"
#include "base/words.h"
#include "control.h"
#include "engine/lifetimes.h"
#include "process/cgroup.h"

#define MAX_LISTED_PROCESSES 4096

struct member {
	struct process_state *process_state;
	struct totals *totals;
	struct process_snapshot *process; /* NULL until it has had an interval */
	bool is_outdated;		  /* that lacks some of `totals` */
	bool is_stale;
	bool is_complete;
	bool has_timeline;
};

struct profile {
	struct profile_scope scope;
	bool is_replay;
	double started_at;
	GPtrArray *members; /* in the order in which they were met */
	GHashTable *by_process_state;
	unsigned int live_processes;
	uint64_t dropped_processes;
	uint64_t lost_events;
	bool lacks_hangs;
	struct snapshot *limits; /* it has nothing else */

	struct lifetimes *lifetimes;
	GPtrArray *past_hangs;
	struct snapshot *snapshot;
	GPtrArray *findings;
};

static void member_free(void *data)
{
	struct member *member = data;

	g_clear_pointer(&member->process, process_snapshot_free);
	totals_free(member->totals);
	process_state_count_timelines(member->process_state, -member->has_timeline);
	process_state_unref(member->process_state);
	g_free(member);
}

static struct member *member_of(const struct profile *profile, const struct update *update)
{
	return g_hash_table_lookup(profile->by_process_state, update->process_state);
}

static void admit(struct profile *profile, const struct update *update)
{
	struct member *member = g_new(struct member, 1);

	*member = (struct member){process_state_ref(update->process_state),
				  .totals = totals_new(MAX_STACKS),
				  .has_timeline = profile->scope.timeline != NULL};
	process_state_count_timelines(member->process_state, member->has_timeline);
	g_ptr_array_add(profile->members, member);
	g_hash_table_insert(profile->by_process_state, update->process_state, member);
}

static void admit_roots(struct profile *profile, const struct interval *interval,
			const GArray *roots)
{
	for_each_element(const pid_t, pid, roots)
		for_each_element(const struct update, update, interval->updates)
			if (update->process->pid == *pid && !update->process->exited &&
			    !member_of(profile, update))
				admit(profile, update);
}

bool is_selected(struct selector *selector, const struct process_snapshot *process)
{
	const struct process_facts *facts = &process->facts;
	const char *main_thread = NULL;

	for_each_element(const struct thread_snapshot, thread, process->threads)
		main_thread = thread->tid == process->pid ? thread->name : main_thread;
	return selector_matches(selector, &(struct process_names){{facts->name, facts->title,
								   facts->script, main_thread},
								  facts->cgroup_paths,
								  facts->container});
}

/* Except in a replay, the pids count at the start only, since they get reused. */
static void admit_newcomers(struct profile *profile, const struct interval *interval, bool is_start)
{
	const struct profile_scope *scope = &profile->scope;
	bool lacks_cgroups = false;
	g_autoptr(GArray) roots = scope->cgroup ? cgroup_pids(scope->cgroup, &lacks_cgroups)
						: array_new(sizeof(pid_t), NULL);
	bool takes_all = !scope->cgroup && !scope->pod && !scope->selector &&
			 !(scope->pids && scope->pids->len);

	if (lacks_cgroups)
		snapshot_blind_spot(profile->limits, TOO_MANY_CGROUPS);
	if (scope->pids && (is_start || profile->is_replay))
		g_array_append_vals(roots, scope->pids->data, scope->pids->len);
	for_each_element(const struct update, update, interval->updates) {
		const struct process_snapshot *process = update->process;

		if (!process->exited &&
		    (member_of(profile, update) ||
		     (scope->selector && is_selected(scope->selector, process)) ||
		     (scope->pod && container_is_in(process->facts.container, scope->pod))))
			g_array_append_val(roots, process->pid);
	}

	g_autoptr(GHashTable) family = takes_all ? NULL : family_of(interval->snapshot, roots);

	/* A report is headed by its first process. */
	if (is_start)
		admit_roots(profile, interval, roots);
	profile->live_processes = 0;
	for_each_element(const struct update, update, interval->updates) {
		const struct process_snapshot *process = update->process;
		bool was_dead = process->exited && (is_start || totals_is_empty(update->totals));

		if (!member_of(profile, update) && !was_dead &&
		    (takes_all || g_hash_table_contains(family, NUMBER_KEY(process->pid))))
			admit(profile, update);
		profile->live_processes += !process->exited && member_of(profile, update);
	}
}

/* In the order of `members`, so that a replay's report is headed by the same process. */
static void record_start(const struct profile *profile, const struct interval *start)
{
	g_autoptr(GHashTable) updates = g_hash_table_new(NULL, NULL);

	for_each_element(struct update, update, start->updates)
		g_hash_table_insert(updates, update->process_state, update);
	for_each_pointer(const struct member, member, profile->members)
		recorder_add_process(profile->scope.recorder,
				     g_hash_table_lookup(updates, member->process_state));
	recorder_end_interval(profile->scope.recorder, start, profile->limits, true);
}

static struct profile *start_profile(struct profile_scope scope, const struct interval *start,
				     uint32_t finding_id_seed)
{
	struct profile *profile = g_new(struct profile, 1);

	*profile = (struct profile){
		.scope = scope,
		.started_at = start ? start->at : 0,
		.members = g_ptr_array_new_with_free_func(member_free),
		.by_process_state = g_hash_table_new(NULL, NULL),
		.limits = snapshot_new(),
		.lifetimes = lifetimes_new(finding_id_seed),
		.past_hangs = g_ptr_array_new_with_free_func(finding_free),
		.snapshot = snapshot_new(),
		.findings = g_ptr_array_new(),
	};
	if (start)
		admit_newcomers(profile, start, true);
	if (scope.recorder)
		recorder_start(scope.recorder, scope.detect, finding_id_seed);
	if (scope.recorder && start)
		record_start(profile, start);
	return profile;
}

struct profile *profile_new(struct profile_scope scope, const struct interval *start)
{
	return start_profile(scope, start, g_random_int());
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	g_ptr_array_unref(profile->findings);
	snapshot_free(profile->snapshot);
	g_ptr_array_unref(profile->past_hangs);
	lifetimes_free(profile->lifetimes);
	snapshot_free(profile->limits);
	g_hash_table_unref(profile->by_process_state);
	g_ptr_array_unref(profile->members);
	g_free(profile);
}

/* Makes room by forgetting the processes that came and went without waiting for a lock. */
static void forget_dull_processes(struct profile *profile)
{
	for (guint i = profile->members->len; i-- > 1;) {
		const struct member *member = profile->members->pdata[i];

		if (member->is_complete &&
		    (i >= MAX_PROCESSES || !totals_has_locks(member->totals))) {
			g_hash_table_remove(profile->by_process_state, member->process_state);
			g_ptr_array_remove_index(profile->members, i);
			profile->dropped_processes++;
		}
	}
}

static void add_totals(struct profile *profile, const struct interval *interval)
{
	for_each_element(const struct update, update, interval->updates) {
		struct member *member = member_of(profile, update);

		if (!member)
			continue;
		if (profile->scope.recorder)
			recorder_add_process(profile->scope.recorder, update);
		totals_add(member->totals, update->totals);
		if (member->has_timeline)
			timeline_add(profile->scope.timeline, update->process->id, update->totals,
				     update->process->idle_pools);
		member->is_outdated = true;
		member->is_stale = update->is_stale;
		member->is_complete = update->is_last;
	}
	profile->lost_events += interval->snapshot->lost_events;
	snapshot_add_limits(profile->limits, interval->snapshot);
	if (profile->scope.recorder)
		recorder_end_interval(profile->scope.recorder, interval, profile->limits, false);
}

static void update_members(const struct profile *profile)
{
	for_each_pointer(struct member, member, profile->members) {
		if (!member->is_outdated)
			continue;
		g_clear_pointer(&member->process, process_snapshot_free);
		member->process = count_followers_as_idle(process_state_snapshot(
			member->process_state, member->totals, member->is_stale));
		member->is_outdated = false;
	}
}

static struct snapshot *take_snapshot(const struct profile *profile,
				      const struct interval *interval)
{
	struct snapshot *snapshot = snapshot_new();

	snapshot->duration_seconds = interval->at - profile->started_at;
	snapshot->ended_at = interval->snapshot->ended_at;
	snapshot_set_host(snapshot, interval->snapshot->host);
	snapshot->lost_events = profile->lost_events;
	for_each_pointer(const struct member, member, profile->members)
		if (member->process)
			g_ptr_array_add(snapshot->processes,
					(void *)process_snapshot_ref(member->process));
	snapshot_add_limits(snapshot, profile->limits);
	if (profile->dropped_processes)
		g_ptr_array_add(snapshot->limits,
				g_strdup_printf("There were too many processes to list: %" PRIu64
						" are left out.",
						profile->dropped_processes));
	return snapshot;
}

void profile_add_limits(struct profile *profile, const GPtrArray *sentences, bool are_blind_spots)
{
	for_each_pointer(const char, sentence, sentences)
		if (are_blind_spots)
			snapshot_blind_spot(profile->limits, sentence);
		else
			add_sentence(profile->limits->limits, sentence);
}

void profile_sum(struct profile *profile, const struct interval *interval)
{
	admit_newcomers(profile, interval, false);
	add_totals(profile, interval);
	if (profile->members->len > MAX_LISTED_PROCESSES)
		forget_dull_processes(profile);
}

void profile_add(struct profile *profile, const struct interval *interval)
{
	g_autoptr(GPtrArray) old_findings = profile->findings;

	profile_sum(profile, interval);
	update_members(profile);
	snapshot_free(profile->snapshot);
	profile->snapshot = take_snapshot(profile, interval);
	profile->findings = detect(profile->snapshot, profile->scope.detect);
	findings_settle_keys(profile->findings, old_findings);
	if (!past_hangs_update(profile->past_hangs, old_findings, profile->findings,
			       interval->was_interrupted))
		profile->lacks_hangs = true;
	if (profile->lacks_hangs)
		g_ptr_array_add(
			profile->snapshot->limits,
			g_strdup("There were too many hangs to list all those that have ended."));
	lifetimes_update(profile->lifetimes, profile->findings, interval->snapshot->ended_at);
}

/* A recording that is made of this one says so too. */
static void note_shortfall(struct profile *profile, const char *shortfall)
{
	g_autofree char *length = words_duration(profile->snapshot->duration_seconds);
	g_autofree char *sentence = g_strdup_printf("The recording %s after %s, and the rest of "
						    "the run is missing. Use a whole copy, or "
						    "watch again.",
						    shortfall, length);

	g_ptr_array_add(profile->snapshot->limits, g_strdup(sentence));
	g_ptr_array_add(profile->snapshot->blind_spots, g_strdup(sentence));
	if (profile->scope.recorder)
		recorder_end_early(profile->scope.recorder);
}

struct profile *profile_from_replay(struct profile_scope scope, struct replay *replay)
{
	uint32_t seed = replay_start(replay)->finding_id_seed;
	struct profile *profile = NULL;
	bool is_before_start, has_interval = false;

	for (struct interval *interval; (interval = replay_next(replay, &is_before_start));
	     interval_free(interval)) {
		profile = profile ?: start_profile(scope, is_before_start ? interval : NULL, seed);
		profile->is_replay = true;
		if (is_before_start)
			snapshot_add_limits(profile->limits, interval->snapshot);
		else
			profile_add(profile, interval);
		has_interval |= !is_before_start;
	}
	if (!has_interval)
		g_clear_pointer(&profile, profile_free);
	else if (replay_shortfall(replay))
		note_shortfall(profile, replay_shortfall(replay));
	return profile;
}

unsigned int profile_live_processes(const struct profile *profile)
{
	return profile->live_processes;
}

struct snapshot *profile_snapshot(const struct profile *profile)
{
	return profile->snapshot;
}

GPtrArray *profile_findings(const struct profile *profile)
{
	return profile->findings;
}

struct verdicts *profile_judge(const struct profile *profile)
{
	return judge(profile->snapshot, profile->findings, profile->scope.detect);
}
