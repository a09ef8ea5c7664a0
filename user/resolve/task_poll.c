#include "resolve/task_poll.h"

#include "resolve/task_blame.h"

#define COST_SMOOTHING 16
/* A sum of tasks comes and goes, and keeps its id across a gap of this much. */
#define SUM_KEPT_NS 10000000000ULL
/* Past this many records, a sum that has gone is dropped at once. */
#define MAX_KEPT_RECORDS 4096

static void record_free(void *record)
{
	g_free(((struct task_record *)record)->name);
	stack_unref(((struct task_record *)record)->state.of.stack);
	g_free(record);
}

struct task_poll *task_poll_new(struct process_image *image, struct request_states *requests,
				struct sampled_splits *splits)
{
	struct task_poll *poll = g_new(struct task_poll, 1);

	*poll = (struct task_poll){
		.image = image,
		.requests = requests,
		.splits = splits,
		.id_base = g_random_int(),
		.records = g_hash_table_new_full(NULL, NULL, NULL, record_free),
	};
	return poll;
}

void task_poll_free(struct task_poll *poll)
{
	g_hash_table_unref(poll->records);
	g_free(poll);
}

double task_poll_cost(const struct task_poll *poll)
{
	return poll->wants_more ? poll->cost_seconds : -1;
}

static void name_task(struct task_poll *poll, const struct task_record *record)
{
	GHashTable *names = poll->image->resolved->thread_names;

	ask_name(poll->image, record->state.of.thread,
		 &(struct thread_view){
			 .regs = &(struct user_regs){.thread_pointer = record->latest.handle}});
	if (!g_hash_table_contains(names, NUMBER_KEY(record->state.of.thread)))
		g_hash_table_insert(names, NUMBER_KEY(record->state.of.thread),
				    g_strdup(record->name)
					    ?: g_strdup_printf("thread %u", record->number));
}

static struct task_record *record_for(struct task_poll *poll, const struct task *task)
{
	void *handle = NUMBER_KEY(task->handle);
	struct task_record *record = find_record(
		poll, GPOINTER_TO_UINT(g_hash_table_lookup(poll->image->context.tasks, handle)));

	if (record)
		return record;
	record = g_new0(struct task_record, 1);
	record->latest.handle = task->handle;
	record->met_at = poll->polled_at;
	record->number = ++poll->tasks_met;
	record->state.of.thread = FIRST_TASK_ID + (poll->id_base + record->number) % TASK_IDS;
	g_hash_table_insert(poll->records, NUMBER_KEY(record->state.of.thread), record);
	g_hash_table_insert(poll->image->context.tasks, handle,
			    NUMBER_KEY(record->state.of.thread));
	if (!task->name)
		name_task(poll, record);
	return record;
}

static void report_task(struct task_poll *poll, struct task_record *record, bool has_ended)
{
	count_wait(poll, record, has_ended);
	if (record->name)
		name_task(poll, record);
	*(struct task_time *)array_add(poll->image->resolved->tasks) =
		(struct task_time){record->state.of.thread, has_ended,	       record->running_ns,
				   record->met_at,	    record->listed_at, record->most_tasks};
	record->running_ns = record->most_tasks = 0;
}

static bool goes_on(const struct task *before, const struct task *now)
{
	/* A lock's waiter may time out and come back, so its holder decides: see may_have_had_turn.
	 */
	return now->state >= TASK_IN_NATIVE_CODE && now->state == before->state &&
	       now->cause.address == before->cause.address &&
	       now->cause.site == before->cause.site &&
	       (now->cause.address || now->fingerprint == before->fingerprint);
}

static void follow_task(struct task_poll *poll, struct task_record *record, const struct task *task)
{
	uint64_t now = poll->polled_at;

	if (!goes_on(&record->latest, task)) {
		count_wait(poll, record, true);
		record->state.wait_start = now;
	}
	/* A place in the GVL's queue changes with its neighbours'. */
	if (record->state.wait_start == now ||
	    (task->fingerprint != record->latest.fingerprint && task->cause.class != CAUSE_GVL)) {
		record->latest = *task;
		record->cause = task->cause;
		record->moved_at = now;
		record->has_stack = false;
		g_clear_pointer(&record->state.of.stack, stack_unref);
	}
	if (poll->is_stopped)
		record->state.wait_start = now;
}

static void follow_sum(struct task_poll *poll, struct task_record *record, const struct task *sum)
{
	uint64_t wait_start = CLAMP(sum->wait_start, poll->stopped_at, poll->polled_at);

	record->has_restarted =
		wait_start != record->state.wait_start || sum->state != record->latest.state;
	if (record->has_restarted)
		count_wait(poll, record, true);
	record->state.wait_start = wait_start;
	record->state.task = sum->facts;
	record->state.task.is_summed = true;
	record->most_tasks = MAX(record->most_tasks, sum->facts.count);
	record->latest =
		(struct task){sum->handle, sum->state, sum->cause, .carrier = sum->carrier};
	record->cause = sum->cause;
	record->has_stack = true;
	stack_replace(&record->state.of.stack, sum->stack);
	g_free(record->name);
	record->name = g_strdup(sum->name);
	record->pool = sum->facts.is_idle
			       ? 0
			       : note_request_state(poll->requests, record->state.of.thread,
						    &(struct thread_view){.cause = &record->cause},
						    sum->stack);
}

static void note_task(struct task_poll *poll, const struct task *task, uint64_t now, uint64_t ns)
{
	struct task_record *record = record_for(poll, task);

	/* The list changed as it was read, and has this one twice. */
	if (record->listed_at == now)
		return;
	(task->wait_start ? follow_sum : follow_task)(poll, record, task);
	record->listed_at = now;
	explain_task(poll, record);
	if (task->state == TASK_RUNNING) {
		record->running_ns += ns * tasks_in(record);
		poll->running_ns += ns * tasks_in(record);
	} else if (task->state != TASK_IN_NATIVE_CODE && tasks_in(record)) {
		record->uncounted_ns += ns * tasks_in(record);
		record->uncounted_span_ns += ns;
	}
	/* In a server, only frames tell an idle wait from one for a connection or a result. */
	if (task->state == TASK_WAITING &&
	    (record->state.kind != WAIT_IDLE || is_server(poll->requests)))
		stack_of_task(poll, record);
}

static gboolean drop_if_gone(void *id, void *data, void *context)
{
	struct task_poll *poll = context;
	struct task_record *record = data;

	(void)id;
	if (record->listed_at == poll->polled_at)
		return false;
	if (record->state.task.is_summed && poll->polled_at < record->listed_at + SUM_KEPT_NS &&
	    g_hash_table_size(poll->records) <= MAX_KEPT_RECORDS) {
		count_wait(poll, record, true);
		record->state.of.lock = 0;
		return false;
	}
	report_task(poll, record, true);
	g_hash_table_remove(poll->image->context.tasks, NUMBER_KEY(record->latest.handle));
	return true;
}

void poll_tasks(struct task_poll *poll, const struct raw_events *raw)
{
	const struct runtime *managed = &poll->image->managed;

	if (!managed->ops || !managed->ops->tasks)
		return;

	g_autoptr(GArray) tasks = task_list_new();
	double started_at = thread_cpu_seconds();
	uint64_t now = monotonic_ns();
	uint64_t ns = (poll->wants_more || g_hash_table_size(poll->records)) && !poll->is_stopped
			      ? now - poll->polled_at
			      : 0;
	struct task_look look = {now, raw->wants_detail, raw->is_dump,
				 .is_at_sweep = raw->has_sweep};

	poll->polled_at = now;
	poll->stopped_at = poll->is_stopped ? now : poll->stopped_at;
	allow_reads(poll->image, 0);
	managed->ops->tasks->list(managed->state, &look, tasks);
	poll->wants_more = has_only_carriers(managed) ? look.wants_more : tasks->len > 0;
	allow_reads(poll->image, tasks->len);
	for_each_element(const struct task, task, tasks)
		note_task(poll, task, now, ns);
	g_hash_table_foreach_remove(poll->records, drop_if_gone, poll);
	blame_holders(poll, ns);
	/* A mean, or looks at a cheap state would come more often, and stand for less. */
	poll->cost_seconds +=
		(thread_cpu_seconds() - started_at - look.paced_seconds - poll->cost_seconds) /
		COST_SMOOTHING;
}

/* A task that is blocked in its thread is known by that, which shows what it waits for. */
static thread_id standing_for(const struct task_poll *poll, thread_id id)
{
	const struct task_record *record = find_record(poll, id);

	return record && record->latest.carrier ? record->latest.carrier : id;
}

static void add_task_state(struct task_poll *poll, struct task_record *record)
{
	/* First, since frames can show it to be waiting for a lock. */
	stack_ref(stack_of_task(poll, record));

	struct thread_state *state = array_add(poll->image->resolved->thread_states);

	*state = record->state;
	state->is_waiting = record->latest.state == TASK_WAITING;
	state->age_seconds = seconds_from_ns(record->listed_at - state->wait_start);
	if (state->kind == WAIT_POOL)
		state->holder = (struct holder){0};
	state->holder.thread = standing_for(poll, state->holder.thread);
	if (tasks_in(record))
		return;
	state->is_waiting = false;
	state->of.lock = 0;
}

void report_tasks(struct task_poll *poll, const struct raw_events *raw)
{
	if (!g_hash_table_size(poll->records))
		return;
	study_carriers(poll, raw->raw_states);
	if (!has_only_carriers(&poll->image->managed))
		process_facts_limit(
			&poll->image->facts,
			"Its threads with no tid share native ones, and are sampled: their "
			"times are estimates, and their waits are known from the attach on.");
	for_each_value(struct task_record, record, poll->records) {
		if (!raw->has_ended && !poll->is_stopped && record->listed_at == poll->polled_at) {
			name_task(poll, record);
			add_task_state(poll, record);
		}
		/* It may have been stopped for all that time. */
		if (poll->is_stopped) {
			record->state.wait_start = record->listed_at;
			record->uncounted_ns = record->uncounted_span_ns = 0;
		}
		report_task(poll, record, raw->has_ended);
	}
	if (raw->has_ended)
		g_hash_table_remove_all(poll->records);
}
