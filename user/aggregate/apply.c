/* The one way into a process state. */
#include "aggregate/acquisitions.h"
#include "aggregate/add_resolved.h"
#include "aggregate/process_state.h"

#include <string.h>

static void add_times(struct process_state *process_state, struct thread_record *thread,
		      const struct thread_times *gained)
{
	struct thread_sums *sums = totals_thread(process_state->totals, thread);

	sums->running_ns += gained->running_ns;
	sums->stalled_ns += gained->stalled_ns;
	sums->wait_ns[WAIT_CPU] += gained->preempted_ns;
	sums->wait_ns[WAIT_UNKNOWN] += gained->overflow_ns;
	process_state->totals->burst_ns += gained->burst_ns;
	if (gained->running_ns)
		cost_table_add(process_state->totals->costs[COSTS_RUNNING],
			       &(struct attribution){.thread = sums->thread->id},
			       (double)gained->running_ns);
}

static void see_thread(struct process_state *process_state, const struct thread_seen *seen,
		       bool has_exited)
{
	struct thread_record *thread = process_state_thread(process_state, seen->id);

	if (!process_state->exited)
		process_state->seen_at = MAX(process_state->seen_at, seen->time);
	thread->exited |= has_exited;
	/* With no record of its own, its whole life is known only at its end. */
	if (thread->id == OVERFLOW_THREAD && has_exited)
		add_times(process_state, thread, &seen->gained);
	/* A sweep's raw thread state can arrive after the exit that followed it. */
	if (thread->id == OVERFLOW_THREAD || seen->time < thread->seen_at)
		return;

	thread->met_at = thread->met_at ?: seen->time;
	thread->seen_at = seen->time;
	thread->tid = seen->tid;
	thread->inner_tid = seen->inner_tid;
	memcpy(thread->kernel_name, seen->name, THREAD_NAME_BYTES);
	thread->times.running_ns += seen->gained.running_ns;
	thread->times.preempted_ns += seen->gained.preempted_ns;
	thread->times.stalled_ns += seen->gained.stalled_ns;
	thread->times.overflow_ns += seen->gained.overflow_ns;
	thread->times.burst_ns += seen->gained.burst_ns;
	add_times(process_state, thread, &seen->gained);
}

static void keep(struct process_state *process_state, const struct process_event *event)
{
	if (event->kind == PROCESS_RESOLVED)
		resolved_events_ref(event->resolved);
	g_array_append_vals(process_state->events, event, 1);
}

void process_state_apply(struct process_state *process_state, const struct process_event *event)
{
	if (process_state->events)
		keep(process_state, event);
	switch (event->kind) {
	case THREAD_SEEN:
	case THREAD_EXITED:
		see_thread(process_state, &event->thread, event->kind == THREAD_EXITED);
		break;
	case PROCESS_EXITED:
		if (!process_state->exited)
			process_state->seen_at = MAX(process_state->seen_at, event->time);
		process_state->exited = true;
		break;
	case THREADS_LISTED:
		for_each_value(struct thread_record, thread, process_state->threads)
			thread->exited |= !thread->is_task && thread->seen_at &&
					  thread->seen_at < event->time;
		break;
	case THREAD_BLOCKED:
		process_state_thread(process_state, event->blocked.thread)->expected_ns +=
			event->blocked.ns;
		break;
	case THREAD_BLOCKED_UNREAD:
		interval_thread(process_state, event->blocked.thread)->wait_ns[WAIT_UNKNOWN] +=
			event->blocked.ns;
		process_state->totals->lacks_resolved_events = true;
		break;
	case PROCESS_RESOLVED:
		add_resolved(process_state, event->resolved);
		break;
	case LOCK_PROBED:
		add_lock_probe_result(process_state, &event->news);
		break;
	}
}

static uint64_t gain(uint64_t before, uint64_t now)
{
	return now - MIN(before, now);
}

void process_state_apply_raw(struct process_state *process_state, enum process_event_kind kind,
			     const struct raw_thread_state *raw_state)
{
	const struct thread_record *known =
		g_hash_table_lookup(process_state->threads, NUMBER_KEY(raw_state->who.serial));
	const struct thread_times before = known ? known->times : (struct thread_times){0};
	struct process_event event = {
		kind,
		.thread = {raw_state->who.serial, (pid_t)raw_state->who.tid,
			   (pid_t)raw_state->who.inner_tid, .time = raw_state->time,
			   .gained = {gain(before.running_ns, raw_state->times.running_ns),
				      gain(before.preempted_ns, raw_state->times.preempted_ns),
				      gain(before.stalled_ns, raw_state->times.stalled_ns),
				      gain(before.overflow_ns, raw_state->times.overflow_ns),
				      gain(before.burst_ns, raw_state->times.burst_ns)}}};

	memcpy(event.thread.name, raw_state->name, THREAD_NAME_BYTES);
	process_state_apply(process_state, &event);
}

void process_state_keep_events(struct process_state *process_state, bool keeps)
{
	if (!keeps)
		g_clear_pointer(&process_state->events, g_array_unref);
	else if (!process_state->events)
		process_state->events =
			array_new(sizeof(struct process_event), process_event_clear);
}

GArray *process_state_take_events(struct process_state *process_state)
{
	GArray *events = g_steal_pointer(&process_state->events);

	process_state_keep_events(process_state, events != NULL);
	return events;
}
