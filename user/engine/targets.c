#include "engine/targets_private.h"

/* For a process whose worker has fallen behind. */
#define MAX_PENDING_SAMPLES 2048
#define MAX_PENDING_LINE_EVENTS 8192
#define MAX_PENDING_TALLIES 65536
#define MAX_PENDING_INTERVALS 131072

/* Of a dozing process's samples that have nothing to do with a lock, one in this many is named. */
#define DOZING_SAMPLE_ODDS 8
/* Enough to have seen each of its waits twice. */
#define READINGS_BEFORE_DOZE 4

/* A new image loads its libraries and starts its VM within moments, so it is looked at often. */
static const double FIRST_PROBE_SECONDS = 0.005;
/* One that is met later in its life has most likely done so. */
static const double SETTLED_AGE_SECONDS = 2;
static const double SETTLED_PROBE_SECONDS = 0.3;

/* Those whose reads are blocked share what two of them could have. */
static guint pending_room(const struct targets *targets, const struct target *target, guint most)
{
	bool is_waiting = targets->blocked_jobs > 2 && target->job &&
			  target->job_started < targets->counted_blocked_at;

	return is_waiting ? 2 * most / targets->blocked_jobs : most;
}

static void target_free(void *data)
{
	struct target *target = data;

	g_clear_pointer(&target->reader, reader_free);
	batch_free(target->pending);
	doze_free(target->doze);
	g_clear_pointer(&target->still, process_snapshot_free);
	g_free(target);
}

struct targets *targets_new(struct node *node, bool searches_lines, enum probe_mode heap_walk,
			    bool all_have_timeline)
{
	struct targets *targets = g_new0(struct targets, 1);

	targets->images = g_hash_table_new_full(NULL, NULL, NULL, target_free);
	targets->ledgers = g_ptr_array_new_with_free_func(ledger_unref);
	targets->with_findings = g_hash_table_new(NULL, NULL);
	targets->node = node;
	targets->allowed_bytes = memory_allowance(node);
	targets->all_have_timeline = all_have_timeline;
	targets->searches_lines = searches_lines;
	targets->walks = walk_budget_new(heap_walk);
	targets->workers = workers_new();
	targets->binaries = binary_cache_new();
	return targets;
}

void targets_free(struct targets *targets)
{
	for_each_value(const struct target, target, targets->images)
		if (target->job)
			return;
	workers_free(targets->workers);
	g_hash_table_unref(targets->images);
	g_ptr_array_unref(targets->ledgers);
	g_hash_table_unref(targets->with_findings);
	binary_cache_free(targets->binaries);
	walk_budget_free(targets->walks);
	g_free(targets);
}

static struct target *add_target(struct targets *targets, const struct thread_row *row,
				 struct ledger *ledger)
{
	if (g_hash_table_size(targets->images) >= MAX_PROCESSES ||
	    (!ledger && targets->ledgers->len >= MAX_PROCESSES))
		return NULL;

	struct target *target = g_new(struct target, 1);
	double age = seconds_since_boot() - seconds_from_ns(row->process_start);

	*target = (struct target){
		.image = row->who.image,
		.pid = (pid_t)row->who.pid,
		.ledger = ledger
				  ?: ledger_new(&(struct process_start){
					     row->who.image, (pid_t)row->who.pid,
					     (pid_t)row->parent_pid,
					     seconds_from_ns(row->time) - age, row->time}),
		.reader = reader_new((pid_t)row->who.pid, row->process_start, targets->binaries,
				     targets->node, targets->walks),
		.pending = batch_new(),
		.probe_at = monotonic_seconds(),
		.probe_interval = ledger || age < SETTLED_AGE_SECONDS ? FIRST_PROBE_SECONDS
								      : SETTLED_PROBE_SECONDS,
		.was_listed = true,
	};
	if (!ledger)
		g_ptr_array_add(targets->ledgers, target->ledger);
	ledger_keep_events(target->ledger, targets->keeps_events);
	g_hash_table_insert(targets->images, NUMBER_KEY(target->image), target);
	return target;
}

static void end_image(struct target *target)
{
	target->has_ended = true;
	target->probe_at = 0;
	target->roll_call_at = 0;
}

static void on_lifecycle(void *context, const struct lifecycle_event *event)
{
	struct targets *targets = context;
	const struct thread_row *row = &event->row;
	struct target *target = find_target(targets, row->who.image);
	struct target *previous = find_target(targets, event->previous_image);

	if (!target)
		target = add_target(targets, row, previous ? previous->ledger : NULL);
	if (!target) {
		targets->dropped_processes += event->type == EVENT_PROCESS_START;
		return;
	}
	if (previous && previous != target)
		end_image(previous);
	targets->latest_time = MAX(targets->latest_time, row->time);
	if (target->doze && event->type == EVENT_THREAD_EXIT)
		doze_add_row(target->doze, row, target->ledger);
	ledger_apply_row(target->ledger,
			 event->type == EVENT_PROCESS_START || event->type == EVENT_EXEC
				 ? THREAD_SEEN
				 : THREAD_EXITED,
			 row);
	if (event->type == EVENT_PROCESS_EXIT) {
		ledger_apply(target->ledger,
			     &(struct process_event){PROCESS_EXITED, .time = row->time});
		end_image(target);
	}
}

static void on_sample(void *context, const struct sample_event *event)
{
	struct targets *targets = context;
	struct target *target = find_target(targets, event->header.who.image);
	int odds = target && target->doze && !event->header.cause.address ? DOZING_SAMPLE_ODDS : 1;

	if (!target || (odds > 1 && g_random_int_range(0, odds)))
		return;
	if (target->pending->samples->len < pending_room(targets, target, MAX_PENDING_SAMPLES))
		batch_add_sample(target->pending, event)->header.weight *= odds;
	else
		targets->dropped_samples++;
}

static void on_line(void *context, const struct line_event *event)
{
	struct targets *targets = context;
	struct target *target = find_target(targets, event->who.image);

	if (target && target->pending->line_events->len <
			      pending_room(targets, target, MAX_PENDING_LINE_EVENTS))
		g_array_append_vals(target->pending->line_events, event, 1);
	else if (target)
		targets->dropped_samples++;
}

static void on_interval(void *context, const struct interval_event *event)
{
	struct targets *targets = context;
	struct target *target = find_target(targets, event->image);

	if (!target || !has_timeline(targets, target))
		return;
	if (target->pending->intervals->len < pending_room(targets, target, MAX_PENDING_INTERVALS))
		g_array_append_vals(target->pending->intervals, event, 1);
	else
		targets->dropped_samples++;
}

static void on_row(void *context, const struct thread_row *row)
{
	struct targets *targets = context;
	struct target *target =
		find_target(targets, row->who.image) ?: add_target(targets, row, NULL);

	targets->sweep_start = MIN(targets->sweep_start, row->time);
	targets->latest_time = MAX(targets->latest_time, row->time);
	if (!target)
		return;
	target->was_listed = true;
	if (target->doze) {
		doze_add_row(target->doze, row, target->ledger);
		return;
	}
	ledger_apply_row(target->ledger, THREAD_SEEN, row);
	g_array_append_vals(target->pending->rows, row, 1);
}

static void add_tally(const struct targets *targets, struct target *target,
		      const struct tally_key *key, const union tally *value)
{
	uint64_t waited_ns = key->type == TALLY_WAIT ? value->wait.ns : 0;

	if (target->pending->tallies->len >= pending_room(targets, target, MAX_PENDING_TALLIES)) {
		ledger_apply(target->ledger,
			     &(struct process_event){THREAD_BLOCKED_UNREAD,
						     .blocked = {key->thread, waited_ns}});
		return;
	}
	ledger_apply(target->ledger,
		     &(struct process_event){THREAD_BLOCKED, .blocked = {key->thread, waited_ns}});
	*(struct raw_tally *)array_add(target->pending->tallies) = (struct raw_tally){*key, *value};
}

static void on_tally(void *context, const struct tally_key *key, const union tally *value)
{
	struct target *target = find_target(context, key->image);

	if (target && target->doze)
		doze_add_tally(target->doze, key, value);
	else if (target)
		add_tally(context, target, key, value);
}

static void wake(const struct targets *targets, struct target *target, enum doze_end end)
{
	for_each_element(const struct raw_tally, tally, target->doze->tallies)
		add_tally(targets, target, &tally->key, &tally->value);
	target->pending->doze_end = end;
	g_clear_pointer(&target->doze, doze_free);
	g_clear_pointer(&target->still, process_snapshot_free);
}

struct capture_sink targets_sink(struct targets *targets)
{
	return (struct capture_sink){on_lifecycle, on_sample, on_line, on_interval,
				     on_row,	   on_tally,  targets};
}

void targets_begin_sweep(struct targets *targets, struct capture *capture)
{
	targets->sweep_start = UINT64_MAX;
	for_each_value(struct target, target, targets->images) {
		g_array_set_size(target->pending->rows, 0);
		target->has_just_dozed = target->doze && !target->doze->sweeps_left;
		if (target->doze && (targets->wants_detail || doze_has_stirred(target->doze)))
			wake(targets, target, DOZE_STIRRED);
		else if (target->doze && !target->doze->sweeps_left--)
			wake(targets, target, DOZE_RAN_OUT);
		/* Should a dozing one's exit be lost, it is missed when it wakes. */
		target->was_listed = target->doze != NULL;
		if (target->doze)
			capture_let_doze(capture, target->image);
	}
}

static gboolean retire_if_finished(void *image, void *data, void *workers)
{
	struct target *target = data;

	(void)image;
	if (target->sweeps_over < 2 || target->job || target->pending->has_sweep ||
	    target->pending->tallies->len)
		return false;
	workers_retire(workers, g_steal_pointer(&target->reader));
	return true;
}

void targets_end_sweep(struct targets *targets)
{
	g_hash_table_foreach_remove(targets->images, retire_if_finished, targets->workers);
	binary_cache_end_idle_children(targets->binaries);
	limit_memory(targets);
	targets->threads = 0;
	for_each_value(struct target, target, targets->images) {
		if (!target->doze)
			target->threads = target->pending->rows->len;
		targets->threads += target->threads;
		/* Its exit is on the way, or was lost. */
		if (!target->was_listed && !target->has_ended && target->missed_sweeps++) {
			ledger_apply(target->ledger,
				     &(struct process_event){PROCESS_EXITED, .time = 0});
			end_image(target);
		}
		if (target->was_listed)
			target->missed_sweeps = 0;
		if (target->doze && !target->has_ended)
			continue;
		if (target->doze)
			wake(targets, target, DOZE_STIRRED);
		target->readings++;
		if (target->pending->rows->len)
			ledger_apply(target->ledger,
				     &(struct process_event){THREADS_LISTED,
							     .time = targets->sweep_start});
		target->sweeps_over += target->has_ended;
		target->pending->has_sweep = true;
		target->pending->sweep_time = targets->latest_time;
	}
}

void targets_keep_events(struct targets *targets, bool keeps)
{
	if (keeps == targets->keeps_events)
		return;
	targets->keeps_events = keeps;
	for_each_pointer(struct ledger, ledger, targets->ledgers)
		ledger_keep_events(ledger, keeps);
}

void targets_add_take_news(struct targets *targets, const GArray *all)
{
	for_each_element(const struct take_news, news, all) {
		const struct target *target = find_target(targets, news->image);

		if (target)
			ledger_apply(target->ledger,
				     &(struct process_event){LOCK_PROBED, .news = *news});
	}
}

void targets_add_memory_samples(struct targets *targets, const GArray *samples, double seconds)
{
	g_autoptr(GHashTable) batches = g_hash_table_new(NULL, NULL);

	for_each_value(const struct target, target, targets->images) {
		if (target->has_ended)
			continue;
		g_array_set_size(target->pending->memory_samples, 0);
		target->pending->burst_seconds = seconds;
		g_hash_table_insert(batches, NUMBER_KEY(target->pid), target->pending);
	}
	for_each_element(const struct memory_sample, sample, samples) {
		struct batch *batch = g_hash_table_lookup(batches, NUMBER_KEY(sample->pid));

		if (batch)
			g_array_append_vals(batch->memory_samples, sample, 1);
	}
}

static void doze_if_quiet(const struct targets *targets, struct target *target,
			  const struct process_snapshot *recent)
{
	int sweeps = (int)doze_length(g_hash_table_size(targets->images), targets->threads,
				      target->has_runtime);

	if (!sweeps || targets->wants_detail || target->has_ended || is_behind(target) ||
	    target->readings < READINGS_BEFORE_DOZE || !may_doze(recent))
		return;
	/* So that processes that fell quiet together do not all wake together. */
	if (!target->has_just_dozed)
		sweeps = g_random_int_range(1, sweeps + 1);
	target->doze = doze_new(sweeps, targets->sweep_start);
	target->still = ledger_still_snapshot(target->ledger);
}

struct round *targets_round(struct targets *targets, bool is_last)
{
	g_autoptr(GHashTable) stale = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) in_use = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) ledgers = targets->ledgers;
	struct round *round = round_new();
	double now = monotonic_seconds();

	for_each_value(struct target, target, targets->images) {
		if (!target->has_ended || !g_hash_table_contains(in_use, target->ledger))
			g_hash_table_insert(in_use, target->ledger, target);
		if (is_last ? is_behind(target) : is_overdue(target, now))
			g_hash_table_add(stale, target->ledger);
	}
	targets->ledgers = g_ptr_array_new_full(ledgers->len, ledger_unref);
	for_each_pointer(struct ledger, ledger, ledgers) {
		struct target *target = g_hash_table_lookup(in_use, ledger);

		if (target)
			g_ptr_array_add(targets->ledgers, ledger_ref(ledger));
		if (target && target->doze) {
			round_add_dozing(round, ledger, target->still);
			continue;
		}

		const struct process_snapshot *recent =
			round_add(round, ledger, g_hash_table_contains(stale, ledger), !target);

		if (target)
			doze_if_quiet(targets, target, recent);
	}
	round_adopt_orphans(round);
	g_hash_table_unref(targets->with_findings);
	targets->with_findings = g_hash_table_ref(round->with_findings);
	for_each_value(struct target, target, targets->images)
		if (target->doze && target->still->parent_pid != ledger_parent(target->ledger))
			target->doze->sweeps_left = 0;
	round->snapshot->lost_events = targets->dropped_samples + targets->dropped_processes;
	if (targets->dropped_processes)
		snapshot_blind_spot(round->snapshot,
				    "There were too many processes at once to follow them all.");
	if (!is_last && targets->blocked_jobs >= MAX_WORKERS)
		snapshot_blind_spot(round->snapshot,
				    "So many reads are blocked that other processes "
				    "may go unread until one returns.");
	targets->dropped_samples = targets->dropped_processes = 0;
	return round;
}

unsigned int targets_alive(const struct targets *targets)
{
	unsigned int alive = 0;

	for_each_value(const struct target, target, targets->images)
		alive += !target->has_ended;
	return alive;
}

GHashTable *targets_pids(const struct targets *targets)
{
	GHashTable *pids = g_hash_table_new(NULL, NULL);

	for_each_value(const struct target, target, targets->images)
		if (!target->has_ended)
			g_hash_table_add(pids, NUMBER_KEY(target->pid));
	return pids;
}
