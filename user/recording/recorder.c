#include "recording/recorder.h"

#include "aggregate/jobs.h"
#include "recording/blocks.h"
#include "recording/codec.h"

/* In memory. Past this, an interval's further processes get another block. */
#define BLOCK_BYTES (4 << 20)
/* Of frames or of stacks. It bounds the memory of a long run. */
#define NUMBERING_RESTART 100000
/* A timeline's events would be most of a busy program's recording. A short run keeps all. */
#define TIMELINE_EVENTS_PER_SECOND 400
#define TIMELINE_BURST 20000

struct recorder {
	GString *out;
	size_t max_bytes;
	bool has_ended;
	bool is_full;
	struct codec *codec;
	Saved__Block block;
	GPtrArray *processes; /* Saved__Process, for that block */
	GHashTable *started;  /* the ids of the live processes that it has */
	double last_interval_at;
	guint limits, blind_spots; /* that it has */
};

struct recorder *recorder_new(GString *out, size_t max_bytes)
{
	struct recorder *recorder = g_new(struct recorder, 1);

	*recorder = (struct recorder){out,
				      max_bytes,
				      .codec = codec_new(true),
				      .block = SAVED__BLOCK__INIT,
				      .processes = g_ptr_array_new(),
				      .started = g_hash_table_new(NULL, NULL)};
	recorder->codec->timeline_room = TIMELINE_BURST;
	codec_restart_numbering(recorder->codec);
	return recorder;
}

struct recorder *recorder_new_for_history(GString *out)
{
	struct recorder *recorder = recorder_new(out, SIZE_MAX);

	recorder->codec->is_history = true;
	return recorder;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	codec_free(recorder->codec);
	g_ptr_array_unref(recorder->processes);
	g_hash_table_unref(recorder->started);
	g_free(recorder);
}

static bool append_message(GString *out, const Saved__Block *block)
{
	g_autoptr(GByteArray) message = g_byte_array_new();

	g_byte_array_set_size(message, saved__block__get_packed_size(block));
	saved__block__pack(block, message->data);
	return append_block(out, message);
}

static void end(struct recorder *recorder, bool is_early)
{
	Saved__End last = SAVED__END__INIT;
	Saved__Block block = SAVED__BLOCK__INIT;

	if (recorder->has_ended)
		return;
	last.is_early = is_early;
	block.end = &last;
	append_message(recorder->out, &block);
	recorder->has_ended = true;
}

static void end_block(struct recorder *recorder)
{
	struct codec *codec = recorder->codec;
	Saved__Block *block = &recorder->block;

	block->n_frames = codec->frames->len;
	block->frames = (void *)codec->frames->pdata;
	block->n_stacks = codec->stacks->len;
	block->stacks = (void *)codec->stacks->pdata;
	block->n_processes = recorder->processes->len;
	block->processes = (void *)recorder->processes->pdata;
	recorder->is_full =
		recorder->out->len > recorder->max_bytes || !append_message(recorder->out, block);
	if (recorder->is_full)
		end(recorder, true);
	saved__block__init(block);
	g_ptr_array_set_size(codec->frames, 0);
	g_ptr_array_set_size(codec->stacks, 0);
	g_ptr_array_set_size(recorder->processes, 0);
	codec_end_block(codec);
	block->restarts_numbering =
		MAX(g_hash_table_size(codec->frame_numbers),
		    g_hash_table_size(codec->stack_numbers)) > NUMBERING_RESTART;
	if (block->restarts_numbering)
		codec_restart_numbering(codec);
}

void recorder_start(struct recorder *recorder, const struct detect_options *options,
		    uint32_t finding_id_seed)
{
	struct codec *codec = recorder->codec;
	Saved__Start *saved = codec_new_message(codec, &saved__start__descriptor);

	saved->waitwho_version = WAITWHO_VERSION;
	saved->finding_id_seed = finding_id_seed;
	saved->long_wait_seconds = options->long_wait_seconds;
	for (size_t i = 0, count = MESSAGES(ignored, options->ignored->len); i < count; i++) {
		struct ignore_rule *rule = &g_array_index(options->ignored, struct ignore_rule, i);

		saved->ignored[i]->finding = (char *)finding_kind_name(rule->kind);
		copy_text(codec, &rule->subject, &saved->ignored[i]->subject);
	}
	recorder->block.start = saved;
	append_file_header(recorder->out);
	end_block(recorder);
}

static void save_event(struct codec *codec, struct process_event *event, Saved__Process *saved)
{
	Saved__Event *message = codec_new_message(codec, &saved__event__descriptor);

	copy_event(codec, event, message);
	saved->events[saved->n_events++] = message;
}

/* A thread's blocked time comes in many parts, of which only the sum counts. */
static void save_events(struct codec *codec, GArray *events, Saved__Process *saved)
{
	g_autoptr(GHashTable) sums = g_hash_table_new(NULL, NULL);

	saved->events = codec_alloc(codec, (events->len + 1) * sizeof(void *));
	for_each_element(struct process_event, event, events) {
		void *thread = NUMBER_KEY(event->blocked.thread);
		Saved__BlockedTime *sum =
			event->kind == THREAD_BLOCKED ? g_hash_table_lookup(sums, thread) : NULL;

		if (sum) {
			sum->ns += event->blocked.ns;
			continue;
		}
		save_event(codec, event, saved);
		if (event->kind == THREAD_BLOCKED)
			g_hash_table_insert(sums, thread,
					    saved->events[saved->n_events - 1]->blocked);
	}
}

static void save_cpu_split(struct codec *codec, struct cpu_split split, GArray *users,
			   Saved__CpuSplit *saved)
{
	saved->behind_own_job_seconds = split.behind_own_job;
	saved->behind_others_seconds = split.behind_others;
	if (users)
		COPY_LIST(copy_cpu_user, users, users);
}

void recorder_add_events(struct recorder *recorder, const struct recorded_process *process)
{
	if (recorder->has_ended)
		return;

	struct codec *codec = recorder->codec;
	const struct process_start *start = &process->start;
	const struct cpu_split split = process->cpu_split;
	Saved__Process *saved = codec_new_message(codec, &saved__process__descriptor);

	saved->id = codec->process = start->id;
	saved->parent_pid = start->parent_pid;
	saved->is_overdue = process->is_stale;
	saved->is_last = process->is_last;
	if (split.behind_own_job + split.behind_others > 0)
		save_cpu_split(codec, split, (GArray *)process->cpu_users, MESSAGE(cpu_split));
	codec->thread_time = 0;
	save_events(codec, process->events, saved);
	if (g_hash_table_add(recorder->started, NUMBER_KEY(start->id))) {
		MESSAGE(start)->pid = start->pid;
		saved->start->born_at_seconds = start->born_at;
		saved->start->first_seen_at = start->seen_at;
		/* In a daemon, it may have done so before these events. */
		if (process->has_exited)
			save_event(codec, &(struct process_event){PROCESS_EXITED, .time = 0},
				   saved);
	}
	g_ptr_array_add(recorder->processes, saved);
	if (process->is_last) {
		g_hash_table_remove(recorder->started, NUMBER_KEY(start->id));
		codec_forget_process(codec, start->id);
	}
	if (codec->memory_bytes > BLOCK_BYTES)
		end_block(recorder);
}

void recorder_add_process(struct recorder *recorder, const struct update *update)
{
	recorder_add_events(recorder,
			    &(struct recorded_process){
				    process_state_start(update->process_state, update->totals),
				    update->events, update->is_stale, update->is_last,
				    update->process->exited, cpu_split_of(update),
				    cpu_users_of(update)});
}

void recorder_end_interval(struct recorder *recorder, const struct interval *interval,
			   const struct snapshot *limits, bool is_before_start)
{
	if (recorder->has_ended)
		return;

	struct codec *codec = recorder->codec;
	Saved__Interval *saved = codec_new_message(codec, &saved__interval__descriptor);
	double earned =
		TIMELINE_EVENTS_PER_SECOND * MAX(interval->at - recorder->last_interval_at, 0);

	saved->ended_at_seconds = recorder->last_interval_at = interval->at;
	saved->ended_at_unix_microseconds = interval->snapshot->ended_at;
	copy_text(codec, &interval->snapshot->host, &saved->host);
	saved->is_before_start = is_before_start;
	saved->was_interrupted = interval->was_interrupted;
	saved->machine_cpu_seconds = interval->snapshot->machine_cpu_seconds;
	saved->unwatched_cpu_seconds = interval->snapshot->unwatched_cpu_seconds;
	saved->lost_events = interval->snapshot->lost_events;
	copy_text_list(codec, limits->limits, recorder->limits, &saved->n_limits, &saved->limits);
	copy_text_list(codec, limits->blind_spots, recorder->blind_spots, &saved->n_blind_spots,
		       &saved->blind_spots);
	if (!codec->is_history) {
		recorder->limits = limits->limits->len;
		recorder->blind_spots = limits->blind_spots->len;
	}
	recorder->block.interval = saved;
	end_block(recorder);
	codec->timeline_room = (size_t)MIN((double)codec->timeline_room + earned, TIMELINE_BURST);
}

void recorder_end_early(struct recorder *recorder)
{
	end(recorder, true);
}

bool recorder_finish(struct recorder *recorder)
{
	end(recorder, false);
	return !recorder->is_full;
}
