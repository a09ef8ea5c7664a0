#include "history/stream.h"

#include <math.h>

#include "aggregate/quiet.h"
#include "history/summary.h"

/* Quiet processes are written so seldom that they add about this many threads a second. */
#define QUIET_THREADS_PER_SECOND 75
#define MAX_SUMMARY_SECONDS 60

/* In threads that are blocked and not idle. A larger change is written when it happens. */
static const double MAX_QUIET_CHANGE = 0.25;

/* A process whose latest interval in the store was quiet. */
struct quiet_process {
	struct summary *summary; /* of its time since; NULL if it has had none */
	double blocked_threads;
};

struct stream {
	struct store *store;
	const struct detect_options *options;
	uint32_t seed;
	GString *bytes;
	struct recorder *recorder;
	struct interval *mark; /* no process, at the end of the latest interval */
	GHashTable *quiet;     /* struct quiet_process, by id */
	GPtrArray *recorded;   /* struct summary: those in the recorder's current interval */
	double summed_since;
};

struct stream *stream_new(struct store *store, const struct detect_options *options)
{
	struct stream *stream = g_new(struct stream, 1);

	*stream = (struct stream){store,
				  options,
				  g_random_int(),
				  g_string_new(""),
				  .mark = interval_new(),
				  .quiet = g_hash_table_new_full(NULL, NULL, NULL, g_free),
				  .recorded = g_ptr_array_new_with_free_func(summary_free)};
	return stream;
}

static void store_bytes(struct stream *stream)
{
	store_append(stream->store, FILE_RECORDING, stream->bytes->str, stream->bytes->len,
		     stream->mark->snapshot->ended_at);
	g_string_truncate(stream->bytes, 0);
}

static void record_summary(struct stream *stream, struct summary *summary)
{
	if (!summary)
		return;
	summary_record(summary, stream->recorder);
	g_ptr_array_add(stream->recorded, summary);
}

static void record_all_summaries(struct stream *stream)
{
	for_each_value(struct quiet_process, process, stream->quiet)
		record_summary(stream, g_steal_pointer(&process->summary));
}

static void end_interval(struct stream *stream, const struct interval *interval)
{
	recorder_end_interval(stream->recorder, interval, interval->snapshot, false);
	g_ptr_array_set_size(stream->recorded, 0);
}

static void end_file(struct stream *stream)
{
	recorder_finish(stream->recorder);
	store_bytes(stream);
	g_clear_pointer(&stream->recorder, recorder_free);
}

void stream_free(struct stream *stream)
{
	if (stream->recorder) {
		record_all_summaries(stream);
		end_interval(stream, stream->mark);
		end_file(stream);
	}
	g_string_free(stream->bytes, true);
	interval_free(stream->mark);
	g_hash_table_unref(stream->quiet);
	g_ptr_array_unref(stream->recorded);
	g_free(stream);
}

static void begin_file(struct stream *stream)
{
	if (stream->recorder)
		end_file(stream);
	store_begin_file(stream->store, FILE_RECORDING, stream->mark->snapshot->ended_at);
	stream->recorder = recorder_new_for_history(stream->bytes);
	recorder_start(stream->recorder, stream->options, stream->seed);
	recorder_end_interval(stream->recorder, stream->mark, stream->mark->snapshot, true);
}

static double summary_seconds(const struct interval *interval)
{
	size_t threads = 0;

	for_each_pointer(const struct process_snapshot, process, interval->snapshot->processes)
		threads += process->threads->len + process->unlisted_threads;
	return MIN((double)threads / QUIET_THREADS_PER_SECOND, MAX_SUMMARY_SECONDS);
}

static bool needs_all_events(const struct interval *interval, const struct update *update)
{
	return g_hash_table_contains(interval->with_findings, NUMBER_KEY(update->process->image)) ||
	       !can_summarize(update);
}

static struct quiet_process *quiet_process_of(const struct stream *stream,
					      const struct update *update)
{
	return g_hash_table_lookup(stream->quiet, NUMBER_KEY(update->process->id));
}

static double blocked_threads(const struct process_snapshot *process)
{
	return (working_seconds(process) - process->running_seconds) /
	       MAX(process->watched_seconds, 0.1);
}

/* Their summaries get an interval of no length, so that what woke them stands apart. */
static void end_quiet_spells(struct stream *stream, const struct interval *interval)
{
	for_each_element(const struct update, update, interval->updates) {
		struct quiet_process *process =
			update->totals ? quiet_process_of(stream, update) : NULL;

		if (!process)
			continue;
		if (!is_quiet(update->process) || needs_all_events(interval, update) ||
		    fabs(blocked_threads(update->process) - process->blocked_threads) >
			    MAX_QUIET_CHANGE) {
			record_summary(stream, process->summary);
			g_hash_table_remove(stream->quiet, NUMBER_KEY(update->process->id));
		} else if (process->summary && !summary_has_room(process->summary, update)) {
			record_summary(stream, g_steal_pointer(&process->summary));
		}
	}
	if (stream->recorded->len)
		end_interval(stream, stream->mark);
}

static void add_update(struct stream *stream, const struct interval *interval,
		       const struct update *update)
{
	struct quiet_process *process = quiet_process_of(stream, update);

	if (process) {
		process->summary = process->summary ?: summary_new();
		summary_add(process->summary, update);
	} else if (needs_all_events(interval, update)) {
		recorder_add_process(stream->recorder, update);
	} else {
		struct summary *summary = summary_new();

		summary_add(summary, update);
		record_summary(stream, summary);
		if (is_quiet(update->process))
			g_hash_table_insert(
				stream->quiet, NUMBER_KEY(update->process->id),
				g_memdup2(&(struct quiet_process){NULL,
								  blocked_threads(update->process)},
					  sizeof(struct quiet_process)));
	}
}

void stream_add(struct stream *stream, const struct interval *interval)
{
	const struct snapshot *snapshot = interval->snapshot;
	struct interval *mark = stream->mark;

	mark->snapshot->ended_at =
		mark->snapshot->ended_at
			?: snapshot->ended_at -
				   (int64_t)(snapshot->duration_seconds * G_USEC_PER_SEC);
	snapshot_set_host(mark->snapshot, snapshot->host);
	if (!stream->recorder ||
	    store_is_file_due(stream->store, FILE_RECORDING, snapshot->ended_at))
		begin_file(stream);
	end_quiet_spells(stream, interval);
	for_each_element(const struct update, update, interval->updates)
		if (update->totals)
			add_update(stream, interval, update);
	/* All at once, since they compress well together. */
	if (interval->at + snapshot->duration_seconds - stream->summed_since >
	    summary_seconds(interval)) {
		record_all_summaries(stream);
		stream->summed_since = interval->at;
	}
	end_interval(stream, interval);
	mark->at = interval->at;
	mark->snapshot->ended_at = snapshot->ended_at;
	store_bytes(stream);
}
