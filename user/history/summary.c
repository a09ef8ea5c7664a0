#include "history/summary.h"

#include <string.h>

#include "aggregate/jobs.h"

/* Of the records that are not one for each thread. */
#define MAX_RECORDS 1024
/* Equal numbers compress well. */
#define IDLE_STEP_NS 1000000
#define BUSY_STEP_NS 100000

struct summary {
	struct process_start start;
	GArray *events; /* one for each thread, until it is recorded */
	uint64_t listed_at;
	struct resolved_events *resolved;
	GHashTable *places; /* of the records in those two, from 1, by a hash of their keys */
	struct cpu_split cpu_split;
	GArray *cpu_users;
};

struct summary *summary_new(void)
{
	struct summary *summary = g_new(struct summary, 1);

	*summary = (struct summary){.events = array_new(sizeof(struct process_event), NULL),
				    .resolved = resolved_events_new(),
				    .places = g_hash_table_new(NULL, NULL)};
	return summary;
}

void summary_free(void *data)
{
	struct summary *summary = data;

	g_array_unref(summary->events);
	resolved_events_unref(summary->resolved);
	g_hash_table_unref(summary->places);
	g_clear_pointer(&summary->cpu_users, g_array_unref);
	g_free(summary);
}

static bool is_plain(const struct process_event *event, uint32_t image)
{
	switch (event->kind) {
	case THREAD_SEEN:
	case THREAD_EXITED:
		return event->thread.id != OVERFLOW_THREAD;
	case PROCESS_RESOLVED:
		return event->resolved->is_current && event->resolved->image == image &&
		       !event->resolved->has_timeline && !g_hash_table_size(event->resolved->lines);
	default:
		return event->kind == THREADS_LISTED || event->kind == THREAD_BLOCKED;
	}
}

bool can_summarize(const struct update *update)
{
	unsigned int sweeps = 0;

	for_each_element(const struct process_event, event, update->events) {
		if (!is_plain(event, update->process->image))
			return false;
		sweeps += event->kind == PROCESS_RESOLVED;
	}
	return sweeps == 1 && !update->is_stale && !update->process->exited;
}

bool summary_has_room(const struct summary *summary, const struct update *update)
{
	const struct resolved_events *own = summary->resolved;

	return own->image == update->process->image &&
	       own->waits->len + own->blames->len + own->running->len + own->collecting->len +
			       own->absences->len + own->acquisitions->len + own->futex_calls->len <
		       2 * summary->events->len + MAX_RECORDS &&
	       summary->events->len < update->process->threads->len + MAX_RECORDS;
}

/* Returns NULL if it is new, and then expects it to be appended to `list`. */
static void *find(struct summary *summary, GArray *list, uint64_t key)
{
	void *hash = NUMBER_KEY(hash_mix(key, GPOINTER_TO_SIZE(list)));
	size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(summary->places, hash));

	if (place)
		return list->data + (place - 1) * g_array_get_element_size(list);
	g_hash_table_insert(summary->places, hash, NUMBER_KEY(list->len + 1));
	return NULL;
}

static uint64_t key_of(const struct attribution *of)
{
	return hash_mix(hash_mix(of->thread, of->lock), of->stack ? of->stack->hash : 0);
}

/* `record` begins with a struct attribution. */
static void append(GArray *list, const void *record)
{
	stack_ref(((const struct attribution *)record)->stack);
	g_array_append_vals(list, record, 1);
}

static void append_all(GArray *list, GArray *more)
{
	for (size_t i = 0; i < more->len; i++)
		append(list, more->data + i * g_array_get_element_size(more));
}

static void add_thread(struct summary *summary, struct process_event event)
{
	struct process_event *known = find(summary, summary->events, event.thread.id);

	if (!known) {
		g_array_append_val(summary->events, event);
		return;
	}

	struct thread_times *gained = &event.thread.gained;

	/* As a process state does with a sweep's news that comes after an exit. */
	if (event.thread.time < known->thread.time) {
		known->kind = MAX(known->kind, event.kind);
		return;
	}
	gained->running_ns += known->thread.gained.running_ns;
	gained->preempted_ns += known->thread.gained.preempted_ns;
	gained->stalled_ns += known->thread.gained.stalled_ns;
	gained->overflow_ns += known->thread.gained.overflow_ns;
	gained->burst_ns += known->thread.gained.burst_ns;
	event.kind = MAX(known->kind, event.kind);
	*known = event;
}

static bool is_idle(const struct timed_wait *wait)
{
	return wait->kind == WAIT_IDLE && !wait->of.lock;
}

static void add_wait(struct summary *summary, struct timed_wait wait)
{
	if (is_idle(&wait))
		wait = (struct timed_wait){{.thread = wait.of.thread},
					   WAIT_IDLE,
					   .time = {.ns = wait.time.ns,
						    .runnable_ns = wait.time.runnable_ns,
						    .stalled_ns = wait.time.stalled_ns}};

	uint64_t sort = hash_mix(hash_mix(wait.kind, wait.activity),
				 2 * wait.bucket + wait.is_runtime_lock);
	/* Which wait for a lock it was tells how long a hold has lasted. */
	struct timed_wait *known = find(
		summary, summary->resolved->waits,
		hash_mix(hash_mix(key_of(&wait.of), sort), wait.kind == WAIT_LOCK ? wait.wait : 0));

	if (known) {
		known->of.weight += wait.of.weight;
		wait_counter_add(&known->time, &wait.time);
	} else {
		append(summary->resolved->waits, &wait);
	}
}

static void add_running(struct summary *summary, const struct attribution *running)
{
	struct attribution *known = find(summary, summary->resolved->running, key_of(running));

	if (known)
		known->weight += running->weight;
	else
		append(summary->resolved->running, running);
}

static void add_task(struct summary *summary, struct task_time task)
{
	struct task_time *known = find(summary, summary->resolved->tasks, task.thread);

	if (!known) {
		g_array_append_val(summary->resolved->tasks, task);
		return;
	}
	task.running_ns += known->running_ns;
	task.count = MAX(task.count, known->count);
	*known = task;
}

static void add_facts(struct process_facts *facts, const struct process_facts *latest)
{
	const struct process_facts before = *facts;

	process_facts_copy(facts, latest);
	facts->throttled_seconds += before.throttled_seconds;
	pause_sums_add(&facts->pauses, &before.pauses);
	gc_sums_add(&facts->heap.sums, &before.heap.sums);
	client_sums_add(&facts->client_sums, &before.client_sums);
}

static void add_names(struct resolved_events *own, const struct resolved_events *more)
{
	GHashTableIter position;
	void *thread, *name;

	for_each_value(const struct lock_identity, lock, more->locks)
		resolved_events_mention(own, lock);
	g_hash_table_iter_init(&position, more->thread_names);
	while (g_hash_table_iter_next(&position, &thread, &name))
		if (g_strcmp0(g_hash_table_lookup(own->thread_names, thread), name) != 0)
			g_hash_table_insert(own->thread_names, thread, g_strdup(name));
}

static void add_resolved_events(struct summary *summary, const struct resolved_events *more)
{
	struct resolved_events *own = summary->resolved;

	own->image = more->image;
	own->time = more->time;
	own->is_current = true;
	add_facts(&own->facts, &more->facts);
	add_names(own, more);
	for_each_element(const struct timed_wait, wait, more->waits)
		add_wait(summary, *wait);
	for_each_element(const struct attribution, running, more->running)
		add_running(summary, running);
	for_each_element(const struct task_time, task, more->tasks)
		add_task(summary, *task);
	append_all(own->blames, more->blames);
	append_all(own->futex_calls, more->futex_calls);
	append_all(own->acquisitions, more->acquisitions);
	append_all(own->collecting, more->collecting);
	append_all(own->absences, more->absences);
	g_array_set_size(own->thread_states, 0);
	/* An idle thread matters only if it may hold a lock. */
	for_each_element(const struct thread_state, state, more->thread_states)
		if (g_hash_table_size(more->locks) || !state->is_waiting ||
		    state->kind != WAIT_IDLE || state->activity == ACTIVITY_STOPPED)
			append(own->thread_states, state);
}

void summary_add(struct summary *summary, const struct update *update)
{
	if (!summary->start.id)
		summary->start = process_state_start(update->process_state, update->totals);
	summary->start.parent_pid = update->process->parent_pid;
	cpu_split_add(&summary->cpu_split, cpu_split_of(update));
	cpu_users_add_all(&summary->cpu_users, cpu_users_of(update));
	for_each_element(const struct process_event, event, update->events)
		if (event->kind == THREAD_SEEN || event->kind == THREAD_EXITED)
			add_thread(summary, *event);
		else if (event->kind == THREADS_LISTED)
			summary->listed_at = event->time;
		else if (event->kind == PROCESS_RESOLVED)
			add_resolved_events(summary, event->resolved);
}

static uint64_t rounded(uint64_t ns, uint64_t step)
{
	return (ns + step / 2) / step * step;
}

static void round_threads(const struct summary *summary)
{
	uint64_t latest = 0;

	for_each_element(const struct process_event, event, summary->events)
		latest = MAX(latest, event->thread.time);
	for_each_element(struct process_event, event, summary->events) {
		struct thread_times *gained = &event->thread.gained;

		if (event->kind == THREAD_SEEN && event->thread.time >= summary->listed_at)
			event->thread.time = latest;
		gained->running_ns = rounded(gained->running_ns, BUSY_STEP_NS);
		gained->preempted_ns = rounded(gained->preempted_ns, BUSY_STEP_NS);
		gained->stalled_ns = rounded(gained->stalled_ns, BUSY_STEP_NS);
		gained->burst_ns = rounded(gained->burst_ns, BUSY_STEP_NS);
	}
}

static void round_idle_waits(const struct summary *summary)
{
	for_each_element(struct timed_wait, wait, summary->resolved->waits) {
		struct wait_counter *time = &wait->time;

		if (!is_idle(wait))
			continue;
		/* A recording has the other two as differences. */
		time->ns = time->longest_ns = time->finished_ns = rounded(time->ns, IDLE_STEP_NS);
		time->runnable_ns = rounded(time->runnable_ns, BUSY_STEP_NS);
		time->stalled_ns = rounded(time->stalled_ns, BUSY_STEP_NS);
	}
}

void summary_record(struct summary *summary, struct recorder *recorder)
{
	const struct process_event last[] = {{THREADS_LISTED, .time = summary->listed_at},
					     {PROCESS_RESOLVED, .resolved = summary->resolved}};

	round_threads(summary);
	round_idle_waits(summary);
	g_array_append_vals(summary->events, last, G_N_ELEMENTS(last));
	recorder_add_events(recorder, &(struct recorded_process){summary->start, summary->events,
								 .cpu_split = summary->cpu_split,
								 summary->cpu_users});
}
