/* The one way into a ledger. */
#include "aggregate/ledger_private.h"

#include <string.h>

static void add_times(struct ledger *ledger, struct thread_record *thread,
		      const struct thread_times *gained)
{
	struct thread_sums *sums = account_thread(ledger->page, thread);

	sums->running_ns += gained->running_ns;
	sums->stalled_ns += gained->stalled_ns;
	sums->wait_ns[WAIT_CPU] += gained->preempted_ns;
	sums->wait_ns[WAIT_UNKNOWN] += gained->overflow_ns;
	ledger->page->burst_ns += gained->burst_ns;
	if (gained->running_ns)
		cost_table_add(ledger->page->running,
			       &(struct attribution){.thread = sums->thread->id},
			       (double)gained->running_ns);
}

static void see_thread(struct ledger *ledger, const struct thread_seen *seen, bool has_exited)
{
	struct thread_record *thread = ledger_thread(ledger, seen->id);

	if (!ledger->exited)
		ledger->seen_at = MAX(ledger->seen_at, seen->time);
	thread->exited |= has_exited;
	/* With no record of its own, its whole life is known only at its end. */
	if (thread->id == OVERFLOW_THREAD && has_exited)
		add_times(ledger, thread, &seen->gained);
	/* A sweep's row can arrive after the exit that followed it. */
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
	add_times(ledger, thread, &seen->gained);
}

static void keep(struct ledger *ledger, const struct process_event *event)
{
	if (event->kind == PROCESS_READ)
		reading_ref(event->reading);
	g_array_append_vals(ledger->events, event, 1);
}

void ledger_apply(struct ledger *ledger, const struct process_event *event)
{
	if (ledger->events)
		keep(ledger, event);
	switch (event->kind) {
	case THREAD_SEEN:
	case THREAD_EXITED:
		see_thread(ledger, &event->thread, event->kind == THREAD_EXITED);
		break;
	case PROCESS_EXITED:
		if (!ledger->exited)
			ledger->seen_at = MAX(ledger->seen_at, event->time);
		ledger->exited = true;
		break;
	case THREADS_LISTED:
		for_each_value(struct thread_record, thread, ledger->threads)
			thread->exited |= !thread->is_guest && thread->seen_at &&
					  thread->seen_at < event->time;
		break;
	case THREAD_BLOCKED:
		ledger_thread(ledger, event->blocked.thread)->expected_ns += event->blocked.ns;
		break;
	case THREAD_BLOCKED_UNREAD:
		page_thread(ledger, event->blocked.thread)->wait_ns[WAIT_UNKNOWN] +=
			event->blocked.ns;
		ledger->page->lacks_readings = true;
		break;
	case PROCESS_READ:
		add_reading(ledger, event->reading);
		break;
	case LOCK_PROBED:
		add_take_news(ledger, &event->news);
		break;
	}
}

static uint64_t gain(uint64_t before, uint64_t now)
{
	return now - MIN(before, now);
}

void ledger_apply_row(struct ledger *ledger, enum process_event_kind kind,
		      const struct thread_row *row)
{
	const struct thread_record *known =
		g_hash_table_lookup(ledger->threads, NUMBER_KEY(row->who.serial));
	const struct thread_times before = known ? known->times : (struct thread_times){0};
	struct process_event event = {
		kind, .thread = {row->who.serial, (pid_t)row->who.tid, (pid_t)row->who.inner_tid,
				 .time = row->time,
				 .gained = {gain(before.running_ns, row->times.running_ns),
					    gain(before.preempted_ns, row->times.preempted_ns),
					    gain(before.stalled_ns, row->times.stalled_ns),
					    gain(before.overflow_ns, row->times.overflow_ns),
					    gain(before.burst_ns, row->times.burst_ns)}}};

	memcpy(event.thread.name, row->name, THREAD_NAME_BYTES);
	ledger_apply(ledger, &event);
}

void process_event_clear(void *data)
{
	struct process_event *event = data;

	if (event->kind == PROCESS_READ)
		reading_unref(event->reading);
}

void ledger_keep_events(struct ledger *ledger, bool keeps)
{
	if (!keeps)
		g_clear_pointer(&ledger->events, g_array_unref);
	else if (!ledger->events)
		ledger->events = array_new(sizeof(struct process_event), process_event_clear);
}

GArray *ledger_take_events(struct ledger *ledger)
{
	GArray *events = g_steal_pointer(&ledger->events);

	ledger_keep_events(ledger, events != NULL);
	return events;
}
