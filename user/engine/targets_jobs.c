/* Hands each target's pending work to a worker, and takes back what it read. */
#include <math.h>

#include "engine/targets_private.h"
#include "resolve/process_image.h"

static const double PROBE_BACKOFF = 1.5;
static const double LAST_PROBE_SECONDS = 1;
/* A job that is this old, and sleeps, gets another worker beside it. */
static const double BLOCKED_SECONDS = 0.25;

/* The shortest mean time between two task polls, and the most of a CPU that they may take. */
static const struct {
	double seconds, share;
} DETAILED_TASK_POLLS = {0.01, 0.05}, RATE_LIMITED_TASK_POLLS = {0.1, 0.002};

void targets_want_detail(struct targets *targets, bool wants_detail)
{
	targets->wants_detail = wants_detail;
}

void targets_dump(struct targets *targets)
{
	targets->is_dump = true;
}

void targets_shed(struct targets *targets, bool sheds)
{
	targets->is_shedding = sheds;
}

void targets_wind_down(struct targets *targets)
{
	targets->is_ending = true;
}

static void plan_task_poll(const struct targets *targets, struct target *target)
{
	double cost = resolver_task_poll_cost(target->resolver);
	typeof(DETAILED_TASK_POLLS) pace =
		targets->wants_detail ? DETAILED_TASK_POLLS : RATE_LIMITED_TASK_POLLS;

	/* At random, or they could fall into step with the runtime's time slices. */
	if (cost >= 0 && !target->task_poll_at && !target->has_ended)
		target->task_poll_at =
			target->job_started +
			MAX(pace.seconds, cost / pace.share) * g_random_double_range(0.5, 1.5);
}

static void finish_job(const struct targets *targets, struct job *job, struct capture *capture)
{
	struct target *target = job->owner;
	const struct runtime_config *config = resolver_runtime_config(target->resolver);

	if (config && !target->has_ended && memcmp(config, &target->config, sizeof(*config)) != 0) {
		if (capture_set_runtime(capture, target->image, config)) {
			target->has_runtime = true;
			target->config = *config;
		}
		target->probe_at = 0;
	}
	/* The kernel drops it at the exit, which may have come just before it was set. */
	if (target->has_runtime && target->has_ended)
		capture_forget_runtime(capture, target->image);
	if (!target->has_ended)
		capture_apply_requests(capture, target->image,
				       resolver_line_requests(target->resolver));

	struct loop_hint hint = {.image = target->image};

	if (job->resolved && resolver_loop_hint(target->resolver, &hint))
		capture_hint_loop(capture, hint);
	if (job->resolved) {
		job->resolved->image = target->image;
		job->resolved->is_current = !job->raw->has_ended && job->raw->raw_states->len;
		process_state_apply(
			target->process_state,
			&(struct process_event){PROCESS_RESOLVED, .resolved = job->resolved});
	}
	plan_task_poll(targets, target);
	target->has_only_carriers = has_only_carriers(&resolver_image(target->resolver)->managed);
	note_memory_cost(target, job);
	resolved_events_unref(job->resolved);
	raw_events_free(job->raw);
	g_clear_pointer(&target->job, g_free);
}

/* Only a sweep can tell what some waits are for. */
static void keep_for_sweep(struct raw_events *raw, struct raw_events *next)
{
	GArray *none = next->spans;

	if (raw->has_sweep)
		return;
	next->backoff_end = raw->backoff_end;
	next->spans = raw->spans;
	raw->spans = none;
}

static void start_job(struct targets *targets, struct target *target, double now)
{
	struct raw_events *raw = target->pending;

	raw->is_probe = target->probe_at > 0 && now >= target->probe_at;
	raw->is_task_poll = target->task_poll_at > 0 && now >= target->task_poll_at;
	if (!raw->has_sweep &&
	    (targets->is_ending || (!raw->is_probe && !raw->is_task_poll && !raw->samples->len &&
				    !raw->line_events->len)))
		return;
	if (raw->is_task_poll)
		target->task_poll_at = 0;
	if (raw->is_probe) {
		target->probe_at = target->probe_interval < LAST_PROBE_SECONDS
					   ? now + target->probe_interval
					   : 0;
		target->probe_interval *= PROBE_BACKOFF;
	}
	raw->has_ended = target->has_ended;
	raw->is_last = targets->is_ending;
	raw->wants_detail = targets->wants_detail;
	raw->is_dump = targets->is_dump;
	raw->has_finding = g_hash_table_contains(targets->with_findings, NUMBER_KEY(target->image));
	raw->was_skipped = !targets->wants_detail && was_skipped_lately(target, now);
	raw->is_shedding = targets->is_shedding;
	raw->has_timeline = has_timeline(targets, target);
	raw->searches_lines = targets->searches_lines;
	target->pending = raw_events_new();
	keep_for_sweep(raw, target->pending);
	target->job = g_new(struct job, 1);
	*target->job =
		(struct job){target->resolver, raw, .walker = targets->walker, .owner = target};
	target->job_started = now;
	workers_submit(targets->workers, target->job);
}

static void start_jobs(struct targets *targets, double now)
{
	guint kept = 0;

	for_each_pointer(struct target, target, targets->expecting) {
		if (!target->job)
			start_job(targets, target, now);
		target->expects_job =
			target->job || target->probe_at > 0 || target->task_poll_at > 0;
		if (target->expects_job)
			targets->expecting->pdata[kept++] = target;
	}
	g_ptr_array_set_size(targets->expecting, (gint)kept);
}

static void count_blocked(struct targets *targets, double now)
{
	targets->blocked_jobs = 0;
	targets->counted_blocked_at = now;
	for_each_pointer(const struct target, target, targets->expecting)
		targets->blocked_jobs += target->job &&
					 now - target->job_started > BLOCKED_SECONDS &&
					 job_is_blocked(target->job);
	workers_replace_stuck(targets->workers, targets->blocked_jobs);
}

void targets_work(struct targets *targets, struct capture *capture)
{
	double now = monotonic_seconds();

	for (struct job *job; (job = workers_collect(targets->workers));)
		finish_job(targets, job, capture);
	for (struct watch_refusal refusal; (refusal = capture_watch_refusal(capture)).image;)
		if (find_target(targets, refusal.image))
			find_target(targets, refusal.image)->pending->watch_problem =
				refusal.problem;
	start_jobs(targets, now);
	if (now >= targets->counted_blocked_at + BLOCKED_SECONDS)
		count_blocked(targets, now);
}

double targets_next_job(const struct targets *targets)
{
	double next = INFINITY;

	for_each_pointer(const struct target, target, targets->expecting) {
		if (!target->job && target->probe_at > 0)
			next = MIN(next, target->probe_at);
		if (!target->job && target->task_poll_at > 0)
			next = MIN(next, target->task_poll_at);
	}
	return next;
}

int targets_descriptor(const struct targets *targets)
{
	return workers_descriptor(targets->workers);
}

bool targets_caught_up(const struct targets *targets, bool even_overdue)
{
	double now = monotonic_seconds();

	for_each_pointer(const struct target, target, targets->expecting)
		if (is_behind(target) && (even_overdue || !is_overdue(target, now)))
			return false;
	return true;
}
