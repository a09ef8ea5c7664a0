#include "history/estimate.h"

#include <math.h>

#include "analyze/idle_pools.h"

/* A sum that is far shorter than the stretch says little about it. */
static const double MAX_FACTOR = 1000;

#define SCALE(amount) ((amount) = (uint64_t)MIN(round((double)(amount)*factor), 0x1p58))

static void scale_wait(struct timed_wait *wait, double factor)
{
	wait->of.weight *= factor;
	SCALE(wait->time.ns);
	SCALE(wait->time.runnable_ns);
	SCALE(wait->time.stalled_ns);
	SCALE(wait->time.abandoned_ns);
	SCALE(wait->time.finished_ns);
	SCALE(wait->time.finished);
	SCALE(wait->time.ended);
}

/* What else a quiet process has is too little to matter. */
static void scale_resolved(struct resolved_events *resolved, double factor)
{
	for_each_element(struct timed_wait, wait, resolved->waits)
		scale_wait(wait, factor);
	for_each_element(struct blame_event, blame, resolved->blames) {
		blame->of.weight *= factor;
		SCALE(blame->time.ns);
	}
	for_each_element(struct task_time, task, resolved->tasks)
		SCALE(task->running_ns);
	resolved->facts.throttled_seconds *= factor;
	resolved->facts.heap.sums.seconds *= factor;
}

static void scale_event(struct process_event *event, double factor)
{
	if (event->kind == THREAD_SEEN || event->kind == THREAD_EXITED) {
		SCALE(event->thread.gained.running_ns);
		SCALE(event->thread.gained.preempted_ns);
		SCALE(event->thread.gained.stalled_ns);
	} else if (event->kind == THREAD_BLOCKED || event->kind == THREAD_BLOCKED_UNREAD) {
		SCALE(event->blocked.ns);
	} else if (event->kind == PROCESS_RESOLVED) {
		scale_resolved(event->resolved, factor);
	}
}

void add_estimate(struct interval *interval, const struct update *nearest, double seconds)
{
	struct process_start start = process_state_start(nearest->process_state, nearest->totals);
	double own_seconds = nearest->process->watched_seconds;
	double factor = own_seconds > 0 ? MIN(seconds / own_seconds, MAX_FACTOR) : 1;

	start.seen_at = (uint64_t)MAX(
		(double)start.seen_at + (1 - factor) * own_seconds * NS_PER_SECOND, 1);

	struct process_state *process_state = process_state_new(&start);

	process_state_keep_events(process_state, true);
	for_each_element(struct process_event, event, nearest->events) {
		scale_event(event, factor);
		process_state_apply(process_state, event);
	}
	count_followers_as_idle(interval_add(interval, process_state, nearest->is_stale, false));
	process_state_unref(process_state);
}
