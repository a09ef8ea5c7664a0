#include "recording/replay.h"

#include <math.h>

#include "aggregate/jobs.h"
#include "analyze/idle_pools.h"
#include "control.h"
#include "recording/blocks.h"
#include "recording/codec.h"

/* A few bytes of a block can unpack into a large message. */
#define MAX_UNPACKED_BYTES (1 << 30)
#define ALLOCATION_OVERHEAD 24
/* pprof counts them in nanoseconds. */
#define MAX_UNIX_MICROSECONDS (INT64_MAX / 1000)

/* Two daemons work out one process's birth a little differently. */
static const double SAME_BIRTH_SECONDS = 2;

#define CUT "is cut off"
#define DAMAGED "is damaged"

struct replay {
	FILE *file;
	bool keeps_events;
	struct codec *codec;
	struct replay_start start;
	GHashTable
		*process_states; /* of the processes that have not had their last interval, by id */
	/* These are for a history. */
	GHashTable *earlier;	  /* the process states that earlier daemons left, by pid */
	GHashTable *renumberings; /* struct renumbering, by id, for those that were met again */
	unsigned int restarts;
	uint32_t highest_id;
	bool is_continued;

	Saved__Block *peeked;	/* the next block, if it has been read already */
	unsigned int intervals; /* of this file */
	double last_interval_at;
	bool has_ended;
	const char *shortfall;
};

/* A process of the interval that is being read. */
struct pending {
	struct process_state *process_state;
	uint32_t id;
	pid_t parent_pid;
	bool is_stale;
	bool is_last;
	const Saved__CpuSplit *cpu_split; /* or NULL */
};

static void *allocate(void *data, size_t size)
{
	struct codec *codec = data;

	codec->memory_bytes += ALLOCATION_OVERHEAD;
	return codec->memory_bytes + size > MAX_UNPACKED_BYTES ? NULL : codec_alloc(codec, size);
}

static void keep_until_block_ends(void *codec, void *memory)
{
	(void)codec;
	(void)memory;
}

static void stop(struct replay *replay, const char *shortfall)
{
	replay->has_ended = true;
	replay->shortfall = shortfall;
}

/* It lasts until the next call. */
static Saved__Block *next_block(struct replay *replay)
{
	if (replay->peeked)
		return g_steal_pointer(&replay->peeked);

	g_autoptr(GByteArray) message = g_byte_array_new();
	ProtobufCAllocator allocator = {allocate, keep_until_block_ends, replay->codec};
	enum block_status status = read_block(replay->file, message);

	codec_end_block(replay->codec);

	Saved__Block *block =
		status == BLOCK_READ ? saved__block__unpack(&allocator, message->len, message->data)
				     : NULL;

	if (!block)
		stop(replay, status == BLOCK_CUT ? CUT : DAMAGED);
	return block;
}

/* A rule for a finding that this release does not have hides nothing. */
static void load_start(struct replay *replay, const Saved__Start *saved)
{
	struct detect_options *detect = &replay->start.detect;

	replay->start.finding_id_seed = saved->finding_id_seed;
	if (saved->long_wait_seconds > 0)
		detect->long_wait_seconds = MIN(saved->long_wait_seconds, MAX_SECONDS);
	for (size_t i = 0; i < saved->n_ignored; i++) {
		enum finding_kind kind = finding_kind_named(saved->ignored[i]->finding);

		if (kind == FINDING_KIND_COUNT)
			continue;

		struct ignore_rule *rule = array_add(detect->ignored);

		rule->kind = kind;
		copy_text(replay->codec, &rule->subject, &saved->ignored[i]->subject);
	}
}

static void renumbering_free(void *data)
{
	struct renumbering *renumbering = data;

	g_hash_table_unref(renumbering->by_tid);
	g_hash_table_unref(renumbering->ids);
	g_free(renumbering);
}

static void read_start(struct replay *replay)
{
	const Saved__Block *first = next_block(replay);

	detect_options_init(&replay->start.detect);
	if (first && first->start)
		load_start(replay, first->start);
	else if (first)
		stop(replay, DAMAGED);
}

struct replay *replay_open(FILE *file, const char *name, bool keeps_events, GError **error)
{
	if (!read_file_header(file, name, error))
		return NULL;

	struct replay *replay = g_new(struct replay, 1);

	*replay = (struct replay){
		file,
		keeps_events,
		codec_new(false),
		.process_states = g_hash_table_new_full(NULL, NULL, NULL, process_state_unref),
		.earlier = g_hash_table_new_full(NULL, NULL, NULL, process_state_unref),
		.renumberings = g_hash_table_new_full(NULL, NULL, NULL, renumbering_free)};
	read_start(replay);
	return replay;
}

static void note_restart(struct replay *replay)
{
	for_each_value(struct process_state, process_state, replay->process_states)
		g_hash_table_insert(replay->earlier,
				    NUMBER_KEY(process_state_origin(process_state).pid),
				    process_state_ref(process_state));
	g_hash_table_remove_all(replay->process_states);
	g_hash_table_remove_all(replay->renumberings);
	replay->restarts++;
}

bool replay_continue(struct replay *replay, FILE *file, const char *name, GError **error)
{
	/* Each daemon draws its own. */
	uint32_t seed = replay->start.finding_id_seed;

	if (!read_file_header(file, name, error))
		return false;
	replay->file = file;
	replay->peeked = NULL;
	replay->is_continued = true;
	replay->has_ended = replay->codec->is_invalid = false;
	replay->shortfall = NULL;
	replay->intervals = 0;
	replay->last_interval_at = 0;
	codec_restart_numbering(replay->codec);
	g_hash_table_remove_all(replay->codec->heap_histories);
	g_hash_table_remove_all(replay->codec->cgroup_paths);
	detect_options_clear(&replay->start.detect);
	read_start(replay);
	if (replay->start.finding_id_seed != seed)
		note_restart(replay);
	return true;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	g_hash_table_unref(replay->process_states);
	g_hash_table_unref(replay->earlier);
	g_hash_table_unref(replay->renumberings);
	detect_options_clear(&replay->start.detect);
	codec_free(replay->codec);
	g_free(replay);
}

const struct replay_start *replay_start(const struct replay *replay)
{
	return &replay->start;
}

const char *replay_shortfall(const struct replay *replay)
{
	return replay->shortfall;
}

/* Returns a reference to the one that an earlier daemon had of this process, or NULL. */
static struct process_state *meet_again(struct replay *replay, const struct process_start *start)
{
	struct process_state *process_state =
		g_hash_table_lookup(replay->earlier, NUMBER_KEY(start->pid));

	if (!process_state)
		return NULL;

	const struct process_start known = process_state_origin(process_state);

	/* After a reboot the clock starts again. */
	if (fabs(known.born_at - start->born_at) > SAME_BIRTH_SECONDS ||
	    known.seen_at > start->seen_at)
		return NULL;

	const struct renumbering renumbering = {process_state_thread_ids(process_state),
						g_hash_table_new(NULL, NULL),
						(uint32_t)hash_mix(1, replay->restarts) >> 2,
						process_state_image(process_state) + 1 - start->id};

	g_hash_table_insert(replay->renumberings, NUMBER_KEY(start->id),
			    g_memdup2(&renumbering, sizeof(renumbering)));
	g_hash_table_steal(replay->earlier, NUMBER_KEY(start->pid));
	return process_state;
}

static struct process_state *add_process_state(struct replay *replay, struct process_start start)
{
	void *key = NUMBER_KEY(start.id);
	struct process_state *process_state = meet_again(replay, &start);

	if (!process_state) {
		start.id = replay->restarts ? replay->highest_id + 1 : start.id;
		replay->highest_id = MAX(replay->highest_id, start.id);
		process_state = process_state_new(&start);
		process_state_keep_events(process_state, replay->keeps_events);
	}
	g_hash_table_insert(replay->process_states, key, process_state);
	return process_state;
}

static struct process_state *process_state_for(struct replay *replay, const Saved__Process *saved)
{
	struct process_state *process_state =
		g_hash_table_lookup(replay->process_states, NUMBER_KEY(saved->id));

	if (!saved->start)
		return process_state;
	if (process_state ? !replay->is_continued
			  : g_hash_table_size(replay->process_states) >= MAX_PROCESSES)
		return NULL;

	const struct process_start start = {
		saved->id, saved->start->pid, saved->parent_pid,
		bounded(saved->start->born_at_seconds, -MAX_SECONDS, MAX_SECONDS),
		MIN(saved->start->first_seen_at, MAX_AMOUNT)};

	process_state = process_state ?: add_process_state(replay, start);
	process_state_skip_to(process_state, start.seen_at);
	return process_state;
}

/* The run that made the recording may have watched more of each job. */
static void restore_cpu_split(struct codec *codec, const struct update *update,
			      const Saved__CpuSplit *saved)
{
	const struct cpu_split split = {bounded(saved->behind_own_job_seconds, 0, MAX_SECONDS),
					bounded(saved->behind_others_seconds, 0, MAX_SECONDS)};

	if (split.behind_own_job + split.behind_others > 0)
		set_cpu_split(update, split);
	for (size_t i = 0; i < saved->n_users; i++) {
		struct cpu_user user = {0};

		copy_cpu_user(codec, &user, saved->users[i]);
		if (user.name)
			add_cpu_user(update, &user);
		cpu_user_clear(&user);
	}
}

static void load_process(struct replay *replay, const Saved__Process *saved, GArray *pending)
{
	struct codec *codec = replay->codec;
	struct process_state *process_state = process_state_for(replay, saved);

	codec->is_invalid |= !process_state || pending->len >= MAX_PROCESSES;
	codec->process = saved->id;
	codec->renumbering = g_hash_table_lookup(replay->renumberings, NUMBER_KEY(saved->id));
	codec->thread_time = 0;
	for (size_t i = 0; !codec->is_invalid && i < saved->n_events; i++) {
		struct process_event event = {0};

		copy_event(codec, &event, saved->events[i]);
		if (!codec->is_invalid)
			process_state_apply(process_state, &event);
		process_event_clear(&event);
	}
	if (!codec->is_invalid)
		*(struct pending *)array_add(pending) =
			(struct pending){process_state,	    saved->id,	    saved->parent_pid,
					 saved->is_overdue, saved->is_last, saved->cpu_split};
}

static struct interval *complete_interval(struct replay *replay, Saved__Interval *saved,
					  const GArray *pending)
{
	struct interval *interval = interval_new();
	struct snapshot *snapshot = interval->snapshot;

	interval->sweep = ++replay->intervals;
	interval->at =
		MAX(bounded(saved->ended_at_seconds, 0, MAX_SECONDS), replay->last_interval_at);
	snapshot->ended_at = CLAMP(saved->ended_at_unix_microseconds, 0, MAX_UNIX_MICROSECONDS);
	copy_text(replay->codec, &snapshot->host, &saved->host);
	interval->was_interrupted = saved->was_interrupted;
	snapshot->duration_seconds = interval->at - replay->last_interval_at;
	snapshot->machine_cpu_seconds = bounded(saved->machine_cpu_seconds, 0, MAX_SECONDS);
	snapshot->unwatched_cpu_seconds = bounded(saved->unwatched_cpu_seconds, 0, MAX_SECONDS);
	snapshot->lost_events = MIN(saved->lost_events, MAX_AMOUNT);
	replay->last_interval_at = interval->at;
	copy_text_list(replay->codec, snapshot->limits, 0, &saved->n_limits, &saved->limits);
	copy_text_list(replay->codec, snapshot->blind_spots, 0, &saved->n_blind_spots,
		       &saved->blind_spots);
	for_each_element(const struct pending, process, pending) {
		count_followers_as_idle(interval_add(interval, process->process_state,
						     process->is_stale, process->is_last));
		process_state_set_parent(process->process_state, process->parent_pid);
	}
	split_cpu_waits(interval);
	for (guint i = 0; i < pending->len; i++)
		if (g_array_index(pending, struct pending, i).cpu_split)
			restore_cpu_split(replay->codec,
					  &g_array_index(interval->updates, struct update, i),
					  g_array_index(pending, struct pending, i).cpu_split);
	for_each_element(const struct pending, process, pending) {
		if (!process->is_last)
			continue;
		g_hash_table_remove(replay->process_states, NUMBER_KEY(process->id));
		g_hash_table_remove(replay->renumberings, NUMBER_KEY(process->id));
		codec_forget_process(replay->codec, process->id);
	}
	return interval;
}

int64_t replay_next_time(struct replay *replay)
{
	replay->peeked = replay->has_ended ? NULL : next_block(replay);
	return replay->peeked && replay->peeked->interval
		       ? replay->peeked->interval->ended_at_unix_microseconds
		       : 0;
}

struct interval *replay_next(struct replay *replay, bool *is_before_start)
{
	g_autoptr(GArray) pending = array_new(sizeof(struct pending), NULL);
	struct codec *codec = replay->codec;

	for (Saved__Block *block; !replay->has_ended && (block = next_block(replay));) {
		load_stacks(codec, block);
		for (size_t i = 0; !codec->is_invalid && i < block->n_processes; i++)
			load_process(replay, block->processes[i], pending);
		if (codec->is_invalid) {
			stop(replay, DAMAGED);
		} else if (block->end) {
			stop(replay, block->end->is_early ? "was ended early" : NULL);
		} else if (block->interval) {
			*is_before_start = block->interval->is_before_start && !replay->intervals;
			return complete_interval(replay, block->interval, pending);
		}
	}
	return NULL;
}
