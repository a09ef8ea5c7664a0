#include "history/past.h"

#include <stdio.h>

#include "aggregate/jobs.h"
#include "base/words.h"
#include "history/past_limits.h"
#include "history/past_members.h"
#include "history/stream.h"

#define SECOND ((int64_t)G_USEC_PER_SEC)
/* Looking for findings costs far more than adding up, so a stretch gets about this many looks. */
#define LOOKS 120
/* With more between two sweeps, the daemon was stopped or starved. */
static const double MAX_INTERVAL_SECONDS = 10;

struct past {
	struct replay *replay;
	struct profile *profile;
};

struct reading {
	struct past *past;
	const struct past_query *query;
	GPtrArray *logged;    /* struct journal_entry */
	GHashTable *openings; /* the seconds since 1970 in which those opened */
	struct members *members;
	struct coverage coverage;
	bool has_stretch; /* the history has some of it, if not of the targets */
	bool is_summed;	  /* it has read past the stretch */
	double seconds;	  /* of the stretch so far */
	double looked_at; /* in those */
	int64_t read_to;  /* the end of the latest interval */
	char *host;
};

void past_free(struct past *past)
{
	if (!past)
		return;
	profile_free(past->profile);
	replay_free(past->replay);
	g_free(past);
}

const struct profile *past_profile(const struct past *past)
{
	return past->profile;
}

/* A hang is kept only if a look has seen it, so there is one wherever a finding opened. */
static bool is_look_due(const struct reading *reading)
{
	const struct past_query *query = reading->query;

	return (reading->seconds - reading->looked_at) * SECOND * LOOKS >=
		       (double)(query->until - query->from) ||
	       g_hash_table_contains(reading->openings, NUMBER_KEY(reading->read_to / SECOND));
}

static int64_t start_of(const struct interval *interval)
{
	return interval->snapshot->ended_at -
	       (int64_t)(interval->snapshot->duration_seconds * SECOND);
}

static void add_interval(struct reading *reading, struct interval *interval)
{
	const struct snapshot *snapshot = interval->snapshot;
	const struct gap own = {start_of(interval), snapshot->ended_at};
	struct coverage *coverage = &reading->coverage;

	coverage->from = coverage->from ?: own.from;
	coverage->until = own.until;
	if (snapshot->duration_seconds > MAX_INTERVAL_SECONDS)
		g_array_append_val(coverage->gaps, own);
	interval->at = reading->seconds += snapshot->duration_seconds;
	g_free(reading->host);
	reading->host = g_strdup(snapshot->host);
	if (is_look_due(reading)) {
		profile_add(reading->past->profile, interval);
		reading->looked_at = reading->seconds;
	} else {
		profile_sum(reading->past->profile, interval);
	}
}

/* `began_at` is where a file takes up the stream. */
static void note_gap(struct reading *reading, int64_t began_at)
{
	const struct gap gap = {reading->read_to, began_at};
	bool is_before_stretch = !reading->coverage.from;

	if (gap.until - gap.from < SECOND / 2)
		return;
	if (!is_before_stretch && has_members(reading->members))
		reading->seconds += (double)(gap.until - gap.from) / SECOND;
	if (!is_before_stretch)
		g_array_append_val(reading->coverage.gaps, gap);
	forget_pids(reading->members, is_before_stretch);
}

static struct interval *last_interval(const struct reading *reading)
{
	struct interval *interval = interval_new();

	interval->at = reading->seconds;
	interval->snapshot->ended_at = reading->coverage.until;
	snapshot_set_host(interval->snapshot, reading->host);
	return interval;
}

/* What is read afterwards changes the process states, but no longer the profile's snapshots. */
static void end_sums(struct reading *reading)
{
	if (reading->is_summed || reading->seconds <= 0)
		return;

	struct interval *interval = last_interval(reading);

	if (add_quiet_members(reading->members, interval, reading->seconds))
		add_sentence(
			interval->snapshot->limits,
			"The daemon reads quiet processes seldom, so their figures are estimates, "
			"from up to " G_STRINGIFY(MAX_SILENCE_SECONDS) " s before the stretch.");
	split_cpu_waits(interval);
	profile_add(reading->past->profile, interval);
	interval_free(interval);
	reading->is_summed = true;
}

/* Returns false once there is no more to learn. */
static bool read_interval(struct reading *reading, struct interval *interval, bool is_before_start)
{
	const struct past_query *query = reading->query;
	int64_t end = interval->snapshot->ended_at;

	/* A quiet process's next update tells of the stretch too. */
	if (end > query->until + SECOND / 2 || reading->is_summed) {
		end_sums(reading);
		keep_members(reading->members, interval);
		return reading->is_summed && awaits_members(reading->members) &&
		       end < query->until + MAX_SILENCE_SECONDS * SECOND;
	}
	if (is_before_start)
		note_gap(reading, end);
	reading->read_to = MAX(reading->read_to, end);

	/* In a rolling upgrade, two daemons may have watched the same moments. */
	bool is_within = !is_before_start && end >= query->from + SECOND / 2 &&
			 end >= reading->coverage.until;

	reading->has_stretch |= is_within;
	keep_members(reading->members, interval);
	keep_countable(reading->members, interval, is_within);
	/* As in a live run, a report on pids ends with them. */
	if (is_within &&
	    (!query->scope.pids->len || interval->updates->len || has_members(reading->members)))
		add_interval(reading, interval);
	return true;
}

static bool start_file(struct past *past, FILE *file)
{
	if (past->replay)
		return replay_continue(past->replay, file, "", NULL);
	past->replay = replay_open(file, "", true, NULL);
	return past->replay;
}

/* What a damaged file lacks becomes a gap. */
static bool read_file(void *context, GBytes *bytes)
{
	struct reading *reading = context;
	const struct past_query *query = reading->query;
	size_t size = bytes ? g_bytes_get_size(bytes) : 0;
	FILE *file = size ? fmemopen((void *)g_bytes_get_data(bytes, NULL), size, "r") : NULL;
	bool is_open = file && start_file(reading->past, file), goes_on = true, is_before_start;

	while (is_open && goes_on) {
		/* Before the next interval, which changes the process states as it is read. */
		if (replay_next_time(reading->past->replay) > query->until + SECOND / 2)
			end_sums(reading);

		struct interval *interval = replay_next(reading->past->replay, &is_before_start);

		if (!interval)
			break;
		goes_on = read_interval(reading, interval, is_before_start);
		interval_free(interval);
	}
	if (file)
		fclose(file);
	return goes_on && !(query->is_abandoned && query->is_abandoned(query->context));
}

static int oldest_first(const void *left, const void *right)
{
	const struct process_snapshot *a = *(void *const *)left, *b = *(void *const *)right;

	return (a->id > b->id) - (a->id < b->id);
}

/* By way of an interval, so that a recording of the stretch has them too. */
static void add_limits(struct reading *reading, int64_t history_starts_at)
{
	struct profile *profile = reading->past->profile;
	struct interval *interval = last_interval(reading);

	add_gap_limits(interval->snapshot, &reading->coverage, reading->query, history_starts_at,
		       profile_snapshot(profile));
	add_missed_findings(interval->snapshot, reading->query, reading->logged, profile,
			    &replay_start(reading->past->replay)->detect);
	add_ended_blocks(reading->members, interval->snapshot, profile_snapshot(profile));
	profile_add(profile, interval);
	interval_free(interval);
	/* A report is headed by its first process. */
	g_ptr_array_sort(profile_snapshot(profile)->processes, oldest_first);
}

static bool refuse_stretch(int64_t starts_at, const struct past_query *query, GError **error)
{
	g_autofree char *from = words_time(query->from);
	g_autofree char *until = words_time(query->until);
	g_autofree char *start = words_time(starts_at);

	if (starts_at > query->until)
		return fail(error,
			    "the history begins at %s, after the stretch from %s to %s\n"
			    "--state-dir, --keep and --keep-size let a daemon remember more.",
			    start, from, until);
	return fail(
		error,
		"the history has nothing from %s to %s\nThe daemon was not running, the stretch is "
		"under a second, or its files were damaged or made room for newer ones.",
		from, until);
}

static bool refuse_target(const struct past_query *query, GError **error)
{
	const struct profile_scope *scope = &query->scope;
	g_autofree char *from = words_time(query->from);
	g_autofree char *until = words_time(query->until);
	g_autofree char *when = g_strdup_printf("from %s to %s", from, until);
	g_autofree char *where = g_strdup_printf("in the history %s", when);

	if (scope->selector)
		return selector_refuse(scope->selector, where, error);

	g_autofree char *target =
		scope->pod	   ? g_strconcat(" of pod ", scope->pod, NULL)
		: scope->pids->len ? g_strdup_printf(" %d", g_array_index(scope->pids, pid_t, 0))
				   : g_strdup("");

	return fail(error,
		    "the daemon watched no process%s %s\nLeave out the target to see those that it "
		    "did.",
		    target, when);
}

struct past *past_read(struct store *store, const struct past_query *query, GError **error)
{
	struct past *past = g_new0(struct past, 1);
	int64_t starts_at = store_health(store, g_get_real_time()).starts_at;
	unsigned int left_out;
	struct reading reading = {
		past,
		query,
		journal_read(store, query->from, query->until + WINDOW_MICROSECONDS, &left_out),
		g_hash_table_new(NULL, NULL),
		members_new(query),
		.coverage.gaps = array_new(sizeof(struct gap), NULL)};

	for_each_pointer(const struct journal_entry, entry, reading.logged)
		for (int late = -1; late <= 1; late++)
			g_hash_table_add(reading.openings,
					 NUMBER_KEY(entry->opened_at / SECOND + late));
	past->profile = profile_new((struct profile_scope){.detect = query->scope.detect,
							   query->scope.timeline,
							   query->scope.recorder},
				    NULL);
	store_read(store, FILE_RECORDING, query->from - MAX_SILENCE_SECONDS * SECOND,
		   query->until + MAX_SILENCE_SECONDS * SECOND, read_file, &reading);
	end_sums(&reading);

	bool has_report = profile_snapshot(past->profile)->processes->len;

	if (has_report)
		add_limits(&reading, starts_at);
	else if (reading.has_stretch)
		refuse_target(query, error);
	else
		refuse_stretch(starts_at, query, error);
	g_ptr_array_unref(reading.logged);
	g_hash_table_unref(reading.openings);
	members_free(reading.members);
	g_array_unref(reading.coverage.gaps);
	g_free(reading.host);
	if (!has_report)
		g_clear_pointer(&past, past_free);
	return past;
}
