/* Hands each target's pending work to a worker, and takes back what it read. */
#include <math.h>

#include "engine/targets_private.h"

static const double PROBE_BACKOFF = 1.5;
static const double LAST_PROBE_SECONDS = 1;
/* A job that is this old, and sleeps, gets another worker beside it. */
static const double BLOCKED_SECONDS = 0.25;

/* The shortest mean time between two roll calls, and the most of a CPU that they may take. */
static const struct {
	double seconds, share;
} DETAILED_ROLL_CALLS = {0.01, 0.05}, THINNED_ROLL_CALLS = {0.1, 0.002};

void targets_want_detail(struct targets *targets, bool wants_detail)
{
	targets->wants_detail = wants_detail;
}

void targets_shed(struct targets *targets, bool sheds)
{
	targets->is_shedding = sheds;
}

void targets_wind_down(struct targets *targets)
{
	targets->is_ending = true;
}

static void plan_roll_call(const struct targets *targets, struct target *target)
{
	double cost = reader_roll_call_cost(target->reader);
	typeof(DETAILED_ROLL_CALLS) pace =
		targets->wants_detail ? DETAILED_ROLL_CALLS : THINNED_ROLL_CALLS;

	/* At random, or they could fall into step with the runtime's time slices. */
	if (cost >= 0 && !target->roll_call_at && !target->has_ended)
		target->roll_call_at =
			target->job_started +
			MAX(pace.seconds, cost / pace.share) * g_random_double_range(0.5, 1.5);
}

static void finish_job(const struct targets *targets, struct job *job, struct capture *capture)
{
	struct target *target = job->owner;
	const struct runtime_config *config = reader_runtime_config(target->reader);

	if (config && !target->has_runtime && !target->has_ended) {
		target->has_runtime = capture_set_runtime(capture, target->image, config);
		target->probe_at = 0;
	}
	/* The kernel drops it at the exit, which may have come just before it was set. */
	if (target->has_runtime && target->has_ended)
		capture_forget_runtime(capture, target->image);
	if (!target->has_ended)
		capture_follow_orders(capture, target->image, reader_line_orders(target->reader));
	if (job->reading) {
		job->reading->image = target->image;
		job->reading->is_current = !job->batch->has_ended && job->batch->rows->len;
		ledger_apply(target->ledger,
			     &(struct process_event){PROCESS_READ, .reading = job->reading});
	}
	plan_roll_call(targets, target);
	note_memory_cost(target, job);
	reading_unref(job->reading);
	batch_free(job->batch);
	g_clear_pointer(&target->job, g_free);
}

/* Only a sweep can tell what some waits are for. */
static void keep_for_sweep(struct batch *batch, struct batch *next)
{
	GArray *none = next->intervals;

	if (batch->has_sweep)
		return;
	next->doze_end = batch->doze_end;
	next->intervals = batch->intervals;
	batch->intervals = none;
}

static void start_job(struct targets *targets, struct target *target, double now)
{
	struct batch *batch = target->pending;

	batch->is_probe = target->probe_at > 0 && now >= target->probe_at;
	batch->is_roll_call = target->roll_call_at > 0 && now >= target->roll_call_at;
	if (!batch->has_sweep &&
	    (targets->is_ending || (!batch->is_probe && !batch->is_roll_call &&
				    !batch->samples->len && !batch->line_events->len)))
		return;
	if (batch->is_roll_call)
		target->roll_call_at = 0;
	if (batch->is_probe) {
		target->probe_at = target->probe_interval < LAST_PROBE_SECONDS
					   ? now + target->probe_interval
					   : 0;
		target->probe_interval *= PROBE_BACKOFF;
	}
	batch->has_ended = target->has_ended;
	batch->is_last = targets->is_ending;
	batch->wants_detail = targets->wants_detail;
	batch->has_finding =
		g_hash_table_contains(targets->with_findings, NUMBER_KEY(target->image));
	batch->is_shedding = targets->is_shedding;
	batch->has_timeline = has_timeline(targets, target);
	batch->searches_lines = targets->searches_lines;
	target->pending = batch_new();
	keep_for_sweep(batch, target->pending);
	target->job = g_new(struct job, 1);
	*target->job = (struct job){target->reader, batch, .owner = target};
	target->job_started = now;
	workers_submit(targets->workers, target->job);
}

static void count_blocked(struct targets *targets, double now)
{
	targets->blocked_jobs = 0;
	targets->counted_blocked_at = now;
	for_each_value(const struct target, target, targets->images)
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
	for_each_value(struct target, target, targets->images)
		if (!target->job)
			start_job(targets, target, now);
	if (now >= targets->counted_blocked_at + BLOCKED_SECONDS)
		count_blocked(targets, now);
}

double targets_next_job(const struct targets *targets)
{
	double next = INFINITY;

	for_each_value(const struct target, target, targets->images) {
		if (!target->job && target->probe_at > 0)
			next = MIN(next, target->probe_at);
		if (!target->job && target->roll_call_at > 0)
			next = MIN(next, target->roll_call_at);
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

	for_each_value(const struct target, target, targets->images)
		if (is_behind(target) && (even_overdue || !is_overdue(target, now)))
			return false;
	return true;
}
