#include "engine/targets_private.h"

#include "aggregate/quiet.h"
#include "analyze/idle_pools.h"

/* For a process whose worker has fallen behind. */
#define MAX_PENDING_SAMPLES 2048
#define MAX_PENDING_LINE_EVENTS 8192
#define MAX_PENDING_COUNTERS 65536
#define MAX_PENDING_SPANS 131072

/* The others list only the processes that are read, or of which the kernel has news. */
#define SWEEPS_PER_WHOLE_SWEEP 15
/* Listing a process by itself costs as much as passing over this many threads. */
#define THREADS_PER_ITERATOR 12
/* Enough to have seen each of its waits twice. */
#define JOBS_BEFORE_BACKOFF 4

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

	g_clear_pointer(&target->resolver, resolver_free);
	raw_events_free(target->pending);
	backoff_free(target->backoff);
	g_clear_pointer(&target->still, process_snapshot_free);
	g_free(target);
}

struct targets *targets_new(struct node *node, bool searches_lines, enum probe_mode heap_walk,
			    bool all_have_timeline)
{
	struct targets *targets = g_new0(struct targets, 1);

	targets->images = g_hash_table_new_full(NULL, NULL, NULL, target_free);
	targets->expecting = g_ptr_array_new();
	targets->process_states = g_ptr_array_new_with_free_func(process_state_unref);
	targets->with_findings = g_hash_table_new(NULL, NULL);
	targets->node = node;
	targets->allowed_bytes = memory_allowance(node);
	targets->all_have_timeline = all_have_timeline;
	targets->searches_lines = searches_lines;
	targets->walks = walk_budget_new(heap_walk);
	targets->workers = workers_new();
	targets->binaries = binary_cache_new(is_runtime_file);
	return targets;
}

void targets_follow_chains(struct targets *targets, struct inspection *inspection)
{
	targets->walker = chain_walker_new(inspection, targets->binaries, targets->node);
}

void targets_free(struct targets *targets)
{
	for_each_value(const struct target, target, targets->images)
		if (target->job)
			return;
	if (targets->walker && !chain_walker_free(targets->walker))
		return;
	workers_free(targets->workers);
	g_ptr_array_unref(targets->expecting);
	g_hash_table_unref(targets->images);
	g_ptr_array_unref(targets->process_states);
	g_hash_table_unref(targets->with_findings);
	binary_cache_free(targets->binaries);
	walk_budget_free(targets->walks);
	g_free(targets);
}

static struct target *add_target(struct targets *targets, const struct raw_thread_state *raw_state,
				 struct process_state *process_state)
{
	if (g_hash_table_size(targets->images) >= MAX_PROCESSES ||
	    (!process_state && targets->process_states->len >= MAX_PROCESSES))
		return NULL;

	struct target *target = g_new(struct target, 1);
	double age = seconds_since_boot() - seconds_from_ns(raw_state->process_start);

	*target = (struct target){
		.image = raw_state->who.image,
		.pid = (pid_t)raw_state->who.pid,
		.process_state = process_state
					 ?: process_state_new(&(struct process_start){
						    raw_state->who.image, (pid_t)raw_state->who.pid,
						    (pid_t)raw_state->parent_pid,
						    seconds_from_ns(raw_state->time) - age,
						    raw_state->time}),
		.resolver = resolver_new((pid_t)raw_state->who.pid, raw_state->process_start,
					 targets->binaries, targets->node, targets->walks),
		.pending = raw_events_new(),
		.probe_at = monotonic_seconds(),
		.probe_interval = process_state || age < SETTLED_AGE_SECONDS
					  ? FIRST_PROBE_SECONDS
					  : SETTLED_PROBE_SECONDS,
		.was_listed = true,
	};
	if (!process_state)
		g_ptr_array_add(targets->process_states, target->process_state);
	process_state_keep_events(target->process_state, targets->keeps_events);
	g_hash_table_insert(targets->images, NUMBER_KEY(target->image), target);
	expect_job(targets, target);
	return target;
}

static void end_image(struct target *target)
{
	target->has_ended = true;
	target->probe_at = 0;
	target->task_poll_at = 0;
}

static void on_lifecycle(void *context, const struct lifecycle_event *event)
{
	struct targets *targets = context;
	const struct raw_thread_state *raw_state = &event->raw_state;
	struct target *target = find_target(targets, raw_state->who.image);
	struct target *previous = find_target(targets, event->previous_image);

	if (!target)
		target = add_target(targets, raw_state, previous ? previous->process_state : NULL);
	if (!target) {
		targets->dropped_processes += event->type == EVENT_PROCESS_START;
		return;
	}
	if (previous && previous != target)
		end_image(previous);
	targets->latest_time = MAX(targets->latest_time, raw_state->time);
	process_state_apply_raw(target->process_state,
				event->type == EVENT_PROCESS_START || event->type == EVENT_EXEC
					? THREAD_SEEN
					: THREAD_EXITED,
				raw_state);
	if (event->type == EVENT_PROCESS_EXIT) {
		process_state_apply(
			target->process_state,
			&(struct process_event){PROCESS_EXITED, .time = raw_state->time});
		end_image(target);
	}
}

static void on_sample(void *context, const struct sample_event *event)
{
	struct targets *targets = context;
	struct target *target = find_target(targets, event->header.who.image);

	if (!target)
		return;
	expect_job(targets, target);
	if (target->pending->samples->len < pending_room(targets, target, MAX_PENDING_SAMPLES))
		raw_events_add_sample(target->pending, event);
	else
		targets->dropped_samples++;
}

static void on_line(void *context, const struct line_event *event)
{
	struct targets *targets = context;
	struct target *target = find_target(targets, event->who.image);

	if (!target)
		return;
	expect_job(targets, target);
	if (target->pending->line_events->len <
	    pending_room(targets, target, MAX_PENDING_LINE_EVENTS))
		g_array_append_vals(target->pending->line_events, event, 1);
	else
		targets->dropped_samples++;
}

static void on_span(void *context, const struct span_event *event)
{
	struct targets *targets = context;
	struct target *target = find_target(targets, event->image);

	if (!target || !has_timeline(targets, target))
		return;
	if (target->pending->spans->len < pending_room(targets, target, MAX_PENDING_SPANS))
		g_array_append_vals(target->pending->spans, event, 1);
	else
		targets->dropped_samples++;
}

static void on_listener(void *context, const struct listener_event *event)
{
	struct target *target = find_target(context, event->image);

	if (target && target->backoff)
		target->backoff->may_be_stuck |= event->has_waiting;
	else if (target)
		g_array_append_vals(target->pending->listeners, event, 1);
}

static void on_thread_state(void *context, const struct raw_thread_state *raw_state)
{
	struct targets *targets = context;
	struct target *target =
		find_target(targets, raw_state->who.image) ?: add_target(targets, raw_state, NULL);

	targets->sweep_start = MIN(targets->sweep_start, raw_state->time);
	targets->latest_time = MAX(targets->latest_time, raw_state->time);
	if (!target)
		return;
	target->was_listed = true;
	if (target->backoff) {
		backoff_add_thread(target->backoff, raw_state);
		return;
	}
	process_state_apply_raw(target->process_state, THREAD_SEEN, raw_state);
	g_array_append_vals(target->pending->raw_states, raw_state, 1);
}

static void add_counter(const struct targets *targets, struct target *target,
			const struct counter_key *key, const union kernel_counter *value)
{
	uint64_t waited_ns = key->type == COUNTER_WAIT ? value->wait.ns : 0;

	if (target->pending->counters->len >= pending_room(targets, target, MAX_PENDING_COUNTERS)) {
		process_state_apply(target->process_state,
				    &(struct process_event){THREAD_BLOCKED_UNREAD,
							    .blocked = {key->thread, waited_ns}});
		return;
	}
	process_state_apply(
		target->process_state,
		&(struct process_event){THREAD_BLOCKED, .blocked = {key->thread, waited_ns}});
	*(struct raw_counter *)array_add(target->pending->counters) =
		(struct raw_counter){*key, *value};
}

static void on_counter(void *context, const struct counter_key *key,
		       const union kernel_counter *value)
{
	struct target *target = find_target(context, key->image);

	if (!target)
		return;
	target->blocks += key->type == COUNTER_WAIT ? value->wait.ended : 0;
	if (target->backoff)
		backoff_add_counter(target->backoff, key, value);
	else
		add_counter(context, target, key, value);
}

static void wake(const struct targets *targets, struct target *target, enum backoff_end end)
{
	for_each_element(const struct raw_counter, counter, target->backoff->counters)
		add_counter(targets, target, &counter->key, &counter->value);
	target->pending->backoff_end = end;
	target->quiet->image = 0;
	g_clear_pointer(&target->backoff, backoff_free);
	g_clear_pointer(&target->still, process_snapshot_free);
}

struct capture_sink targets_sink(struct targets *targets)
{
	return (struct capture_sink){on_lifecycle, on_sample,	    on_line,	on_span,
				     on_listener,  on_thread_state, on_counter, targets};
}

static enum backoff_step step_of(const struct targets *targets, struct target *target)
{
	if (!target->backoff)
		return STEP_LIST_THREADS;

	struct quiet_process *quiet = target->quiet;
	const struct quiet_process news = {
		.has_listener = quiet->has_listener,
		.has_lock_wait = __atomic_exchange_n(&quiet->has_lock_wait, 0, __ATOMIC_RELAXED),
		.busy_ns = __atomic_exchange_n(&quiet->busy_ns, 0, __ATOMIC_RELAXED)};

	return targets->wants_detail ? STEP_READ_EARLY : backoff_step(target->backoff, &news);
}

GArray *targets_begin_sweep(struct targets *targets)
{
	g_autoptr(GArray) listed = array_new(sizeof(struct listed_process), NULL);
	unsigned int cost = 0;

	targets->sweep_start = UINT64_MAX;
	for_each_value(struct target, target, targets->images) {
		enum backoff_step step = step_of(targets, target);

		if (!target->backoff) {
			g_array_set_size(target->pending->raw_states, 0);
			g_array_set_size(target->pending->listeners, 0);
		}
		target->has_just_backed_off = step == STEP_READ;
		if (step >= STEP_READ)
			wake(targets, target,
			     step == STEP_READ ? BACKOFF_RAN_OUT : BACKOFF_ENDED_EARLY);
		/* Should a backed-off one's exit be lost, it is missed when it wakes. */
		target->was_listed = target->backoff != NULL;
		if (step == STEP_NOTHING || target->has_ended)
			continue;
		*(struct listed_process *)array_add(listed) =
			(struct listed_process){target->pid, step == STEP_LIST_FIRST_THREAD};
		cost += THREADS_PER_ITERATOR +
			(step == STEP_LIST_FIRST_THREAD ? 0 : target->threads);
	}
	if (cost < targets->threads && ++targets->partial_sweeps < SWEEPS_PER_WHOLE_SWEEP)
		return g_steal_pointer(&listed);
	targets->partial_sweeps = 0;
	return NULL;
}

static gboolean retire_if_finished(void *image, void *data, void *workers)
{
	struct target *target = data;

	(void)image;
	if (target->sweeps_over < 2 || target->expects_job || target->pending->has_sweep ||
	    target->pending->counters->len)
		return false;
	workers_retire(workers, g_steal_pointer(&target->resolver));
	return true;
}

void targets_end_sweep(struct targets *targets)
{
	g_hash_table_foreach_remove(targets->images, retire_if_finished, targets->workers);
	binary_cache_end_idle_children(targets->binaries);
	limit_memory(targets);
	targets->threads = 0;
	for_each_value(struct target, target, targets->images) {
		if (!target->backoff)
			target->threads = target->pending->raw_states->len;
		targets->threads += target->threads;
		/* Its exit is on the way, or was lost. */
		if (!target->was_listed && !target->has_ended && target->missed_sweeps++) {
			process_state_apply(target->process_state,
					    &(struct process_event){PROCESS_EXITED, .time = 0});
			end_image(target);
		}
		if (target->was_listed)
			target->missed_sweeps = 0;
		if (target->backoff && !target->has_ended)
			continue;
		if (target->backoff)
			wake(targets, target, BACKOFF_ENDED_EARLY);
		target->resolved_count++;
		if (target->pending->raw_states->len)
			process_state_apply(target->process_state,
					    &(struct process_event){THREADS_LISTED,
								    .time = targets->sweep_start});
		target->sweeps_over += target->has_ended;
		expect_job(targets, target);
		target->pending->has_sweep = true;
		target->pending->sweep_time = targets->latest_time;
	}
}

void targets_keep_events(struct targets *targets)
{
	targets->keeps_events = true;
}

void targets_add_lock_probe_result(struct targets *targets, const GArray *all)
{
	for_each_element(const struct lock_probe_result, news, all) {
		const struct target *target = find_target(targets, news->image);

		if (target)
			process_state_apply(target->process_state,
					    &(struct process_event){LOCK_PROBED, .news = *news});
	}
}

void targets_add_memory_samples(struct targets *targets, const GArray *samples, double seconds)
{
	g_autoptr(GHashTable) raws = g_hash_table_new(NULL, NULL);

	for_each_value(const struct target, target, targets->images) {
		if (target->has_ended)
			continue;
		g_array_set_size(target->pending->memory_samples, 0);
		target->pending->burst_seconds = seconds;
		g_hash_table_insert(raws, NUMBER_KEY(target->pid), target->pending);
	}
	for_each_element(const struct memory_sample, sample, samples) {
		struct raw_events *raw = g_hash_table_lookup(raws, NUMBER_KEY(sample->pid));

		if (raw)
			g_array_append_vals(raw->memory_samples, sample, 1);
	}
}

static void back_off_if_quiet(const struct targets *targets, struct target *target,
			      const struct process_snapshot *recent, struct capture *capture)
{
	enum blindness blindness = target->has_only_carriers || recent->has_tasks ? BLIND_TO_LOCKS
				   : target->has_runtime			  ? BLIND_TO_RUNTIME
							 : BLIND_TO_NOTHING;
	int sweeps = (int)backoff_length(g_hash_table_size(targets->images), targets->threads,
					 blindness);

	if (!sweeps || targets->wants_detail || target->has_ended || is_behind(target) ||
	    target->resolved_count < JOBS_BEFORE_BACKOFF || target->task_poll_at > 0 ||
	    was_skipped_lately(target, monotonic_seconds()) || !is_quiet(recent) ||
	    !(target->quiet = capture_back_off(capture, target->image)))
		return;
	/* So that processes that fell quiet together do not all wake together. */
	if (!target->has_just_backed_off)
		sweeps = g_random_int_range(1, sweeps + 1);
	target->backoff = backoff_new(sweeps, blindness, targets->sweep_start, recent);
	target->still = process_state_still_snapshot(target->process_state, recent);
}

struct interval *targets_interval(struct targets *targets, struct capture *capture, bool is_last)
{
	g_autoptr(GHashTable) stale = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) in_use = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) process_states = targets->process_states;
	struct interval *interval = interval_new();
	double now = monotonic_seconds();

	for_each_value(struct target, target, targets->images) {
		if (!target->has_ended || !g_hash_table_contains(in_use, target->process_state))
			g_hash_table_insert(in_use, target->process_state, target);
		if (is_last ? is_behind(target) : is_overdue(target, now))
			g_hash_table_add(stale, target->process_state);
	}
	targets->process_states = g_ptr_array_new_full(process_states->len, process_state_unref);
	for_each_pointer(struct process_state, process_state, process_states) {
		struct target *target = g_hash_table_lookup(in_use, process_state);

		if (target)
			g_ptr_array_add(targets->process_states, process_state_ref(process_state));
		if (target && target->backoff) {
			interval_add_backed_off(interval, process_state, target->still);
			continue;
		}

		const struct process_snapshot *recent = count_followers_as_idle(
			interval_add(interval, process_state,
				     g_hash_table_contains(stale, process_state), !target));

		if (target)
			back_off_if_quiet(targets, target, recent, capture);
	}
	interval_adopt_orphans(interval);
	g_hash_table_unref(targets->with_findings);
	targets->with_findings = g_hash_table_ref(interval->with_findings);
	for_each_value(struct target, target, targets->images)
		if (target->backoff &&
		    target->still->parent_pid != process_state_parent(target->process_state))
			target->backoff->sweeps_left = 0;
	interval->snapshot->lost_events = targets->dropped_samples + targets->dropped_processes;
	if (targets->dropped_processes)
		snapshot_blind_spot(interval->snapshot,
				    "There were too many processes at once to follow them all.");
	if (!is_last && targets->blocked_jobs >= MAX_WORKERS)
		snapshot_blind_spot(interval->snapshot,
				    "So many reads are blocked that other processes "
				    "may go unread until one returns.");
	targets->dropped_samples = targets->dropped_processes = 0;
	return interval;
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
