#include "resolve/task_poll.h"

/* The kernel counts its serials up from 1. */
#define FIRST_TASK_ID 0x80000000U
#define TASK_IDS 0x7fffffffU
#define COST_SMOOTHING 16

struct task_record {
	struct task latest;
	unsigned int number;
	uint64_t met_at;
	uint64_t listed_at;
	uint64_t running_ns; /* since the last sweep */

	struct wait_cause cause;   /* the latest's, refined */
	struct thread_state state; /* of its present wait, as a sweep reports it */
	remote_addr pool;
	uint64_t uncounted_ns;
	uint64_t moved_at; /* when it was last found to have run */
	bool has_stack;	   /* it was read, if to no avail */
};

struct task_poll {
	struct process_image *image;
	struct request_states *requests;
	struct sampled_splits *splits;
	unsigned int tasks_met;
	uint32_t id_base; /* random, since the process state outlasts an exec */
	uint64_t polled_at;
	double cost_seconds;
	bool is_stopped;
	struct thread_times carrier_times; /* summed at the last sweep */
	uint64_t running_ns;		   /* of all tasks, since then */
	GHashTable *records;		   /* by id */
};

static void record_free(void *record)
{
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
	return g_hash_table_size(poll->records) ? poll->cost_seconds : -1;
}

static struct task_record *find_record(const struct task_poll *poll, thread_id id)
{
	return g_hash_table_lookup(poll->records, NUMBER_KEY(id));
}

static void name_task(struct task_poll *poll, const struct task_record *record)
{
	GHashTable *names = poll->image->resolved->thread_names;

	ask_name(poll->image, record->state.of.thread,
		 &(struct thread_view){
			 .regs = &(struct user_regs){.thread_pointer = record->latest.handle}});
	if (!g_hash_table_contains(names, NUMBER_KEY(record->state.of.thread)))
		g_hash_table_insert(names, NUMBER_KEY(record->state.of.thread),
				    g_strdup_printf("thread %u", record->number));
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
	name_task(poll, record);
	return record;
}

static void explain(struct task_poll *poll, struct task_record *record)
{
	struct wait_meaning meaning = {.kind = WAIT_CPU, .activity = ACTIVITY_RUNNING};

	if (record->latest.state >= TASK_IN_NATIVE_CODE)
		meaning = meaning_at(poll->splits, record->state.of.thread, &record->cause,
				     record->state.of.stack, record->pool);
	record->state.kind = meaning.kind;
	record->state.activity = meaning.activity;
	record->state.timed = meaning.timed;
	record->state.of.lock = resolved_events_mention(poll->image->resolved, meaning.lock);
}

static struct stack *stack_of(struct task_poll *poll, struct task_record *record)
{
	if (record->has_stack)
		return record->state.of.stack;

	const struct runtime *managed = &poll->image->managed;
	const struct user_regs regs = {.thread_pointer = record->latest.handle};
	g_autofree struct runtime_copy *copy = g_new(struct runtime_copy, 1);
	g_autoptr(GPtrArray) frames = frame_list_new();
	const struct thread_view view = {
		.regs = &regs,
		.cause = &record->cause,
		.runtime_copy = copy,
		.runtime_size = managed->ops->copy_frames(managed->state, &regs, copy),
	};

	refine_by_frames(poll->image, &view, &record->cause);
	managed->ops->add_frames(managed->state, &view, frames);
	record->state.of.stack = stack_new(frames);
	record->has_stack = true;
	record->pool = note_request_state(poll->requests, record->state.of.thread, &view,
					  record->state.of.stack);
	managed->ops->study_wait(managed->state, &view, record->state.of.stack);
	explain(poll, record);
	return record->state.of.stack;
}

static void count_wait(struct task_poll *poll, struct task_record *record, bool has_ended)
{
	uint64_t ns = record->uncounted_ns,
		 length_ns = record->listed_at - record->state.wait_start;

	if (record->latest.state != TASK_WAITING && record->latest.state != TASK_READY)
		return;
	/* Again, since a sweep may have taken the resolved events. */
	explain(poll, record);
	*(struct timed_wait *)array_add(poll->image->resolved->waits) = (struct timed_wait){
		.of = {stack_ref(record->state.of.stack), record->state.of.thread,
		       record->state.of.lock, (double)ns},
		.kind = record->state.kind,
		.time = {.ns = ns,
			 .runnable_ns = record->state.kind == WAIT_CPU ? ns : 0,
			 .longest_ns = length_ns,
			 .ended = has_ended,
			 .finished = has_ended,
			 .finished_ns = has_ended ? length_ns : 0},
		.bucket = duration_bucket(length_ns),
	};
	if (poll->image->resolved->has_timeline)
		*(struct timed_span *)array_add(poll->image->resolved->spans) =
			(struct timed_span){{stack_ref(record->state.of.stack),
					     record->state.of.thread, record->state.of.lock, 0},
					    record->state.kind,
					    .start = record->listed_at - ns,
					    record->listed_at,
					    record->listed_at,
					    .goes_on = length_ns >= ns};
	record->uncounted_ns = 0;
}

static void report_task(struct task_poll *poll, struct task_record *record, bool has_ended)
{
	count_wait(poll, record, has_ended);
	*(struct task_time *)array_add(poll->image->resolved->tasks) =
		(struct task_time){record->state.of.thread, has_ended, record->running_ns,
				   record->met_at, record->listed_at};
	record->running_ns = 0;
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

static void note_task(struct task_poll *poll, const struct task *task, uint64_t now, uint64_t ns)
{
	struct task_record *record = record_for(poll, task);

	/* The list changed as it was read, and has this one twice. */
	if (record->listed_at == now)
		return;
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
	record->listed_at = now;
	explain(poll, record);
	if (task->state == TASK_RUNNING) {
		record->running_ns += ns;
		poll->running_ns += ns;
	} else if (task->state != TASK_IN_NATIVE_CODE) {
		record->uncounted_ns += ns;
	}
	/* In a server, only frames tell an idle wait from one for a connection or a result. */
	if (task->state == TASK_WAITING &&
	    (record->state.kind != WAIT_IDLE || is_server(poll->requests)))
		stack_of(poll, record);
}

static gboolean drop_if_gone(void *id, void *data, void *context)
{
	struct task_poll *poll = context;
	struct task_record *record = data;

	(void)id;
	if (record->listed_at == poll->polled_at)
		return false;
	report_task(poll, record, true);
	g_hash_table_remove(poll->image->context.tasks, NUMBER_KEY(record->latest.handle));
	return true;
}

static void blame_holder(struct task_poll *poll, const struct task_record *waiter, uint64_t ns,
			 unsigned int crowd_size, bool has_changed_hands)
{
	struct task_record *holder = find_record(poll, waiter->state.holder.thread);
	struct blame_event *blame = array_add(poll->image->resolved->blames);
	bool is_mutex = waiter->state.kind == WAIT_LOCK;

	blame->of = (struct attribution){.thread = waiter->state.of.thread,
					 .lock = waiter->state.of.lock};
	blame->time.hand_overs = has_changed_hands;
	/* A lock that is free and has waiters is held up by its heir, who is in the GVL's queue. */
	if (is_mutex && (!holder || holder->state.kind == WAIT_GVL))
		blame->time.gvl_ns = ns * crowd_size;
	if (!holder)
		return;
	blame->of = (struct attribution){stack_ref(stack_of(poll, holder)), holder->state.of.thread,
					 waiter->state.of.lock, (double)(ns * crowd_size)};
	blame->time.ns = ns * crowd_size;
	blame->is_hand_over_sample = is_mutex;
	blame->activity = holder->state.activity;
	blame->inner_lock = is_mutex ? holder->state.of.lock : 0;
	if (poll->image->resolved->has_timeline)
		*(struct timed_span *)array_add(poll->image->resolved->spans) = (struct timed_span){
			{.thread = holder->state.of.thread, .lock = waiter->state.of.lock},
			.start = waiter->listed_at - ns,
			.end = waiter->listed_at,
			.is_hold = true};
}

/* The waiters of one lock at one task poll. */
struct crowd {
	const struct task_record *first;
	unsigned int count;
	bool has_changed_hands;
};

/* Then its wait is known to be no older than this task poll. A turn can leave no trace on it. */
static bool may_have_had_turn(const struct task_poll *poll, const struct task_record *waiter,
			      const struct holder *holder)
{
	const struct task_record *held_by = find_record(poll, holder->thread);
	bool is_in_no_block = holder->place == PLACE_LEFT || holder->place == PLACE_NO_BLOCK;

	if (holder->thread != waiter->state.holder.thread)
		return true;
	if (!held_by || held_by->moved_at != waiter->listed_at)
		return false;
	return !is_in_no_block || waiter->moved_at == waiter->listed_at;
}

static void blame_holders(struct task_poll *poll, uint64_t ns)
{
	g_autoptr(GHashTable) crowds = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	for_each_value(struct task_record, waiter, poll->records) {
		if (!waiter->state.of.lock || waiter->state.kind == WAIT_POOL)
			continue;

		struct crowd *crowd =
			g_hash_table_lookup(crowds, NUMBER_KEY(waiter->state.of.lock));
		struct holder holder = crowd ? crowd->first->state.holder
					     : ask_holder(poll->image, &waiter->cause);

		if (!crowd) {
			crowd = g_memdup2(&(struct crowd){.first = waiter}, sizeof(*crowd));
			g_hash_table_insert(crowds, NUMBER_KEY(waiter->state.of.lock), crowd);
		}
		crowd->count++;
		if (waiter->state.kind == WAIT_LOCK &&
		    waiter->state.wait_start != waiter->listed_at &&
		    may_have_had_turn(poll, waiter, &holder)) {
			count_wait(poll, waiter, true);
			waiter->state.wait_start = waiter->listed_at;
			crowd->has_changed_hands = true;
		}
		waiter->state.holder = holder;
	}
	for_each_value(const struct crowd, crowd, crowds)
		blame_holder(poll, crowd->first, ns, crowd->count, crowd->has_changed_hands);
}

void poll_tasks(struct task_poll *poll)
{
	const struct runtime *managed = &poll->image->managed;

	if (!managed->ops || !managed->ops->tasks)
		return;

	g_autoptr(GArray) tasks = array_new(sizeof(struct task), NULL);
	double started_at = thread_cpu_seconds();
	uint64_t now = monotonic_ns();
	uint64_t ns =
		g_hash_table_size(poll->records) && !poll->is_stopped ? now - poll->polled_at : 0;

	poll->polled_at = now;
	allow_reads(poll->image, 0);
	managed->ops->tasks->list(managed->state, tasks);
	allow_reads(poll->image, tasks->len);
	for_each_element(const struct task, task, tasks)
		note_task(poll, task, now, ns);
	g_hash_table_foreach_remove(poll->records, drop_if_gone, poll);
	blame_holders(poll, ns);
	/* A mean, or looks at a cheap state would come more often, and stand for less. */
	poll->cost_seconds +=
		(thread_cpu_seconds() - started_at - poll->cost_seconds) / COST_SMOOTHING;
}

static double gain(uint64_t now, uint64_t before)
{
	return (double)(now - MIN(before, now));
}

/* A task that seems to run may lack a CPU, or sleep in C: the carrier threads' times tell. */
static void study_carriers(struct task_poll *poll, const GArray *raw_states)
{

	struct thread_times before = poll->carrier_times, *now = &poll->carrier_times;

	*now = (struct thread_times){0};
	poll->is_stopped = false;
	for_each_element(const struct raw_thread_state, raw_state, raw_states) {
		now->running_ns += raw_state->times.running_ns;
		now->stalled_ns += raw_state->times.stalled_ns;
		poll->is_stopped |= raw_state->phase == PHASE_BLOCKED &&
				    raw_state->cause.class == CAUSE_STOPPED;
	}

	double stalled = gain(now->stalled_ns, before.stalled_ns);
	double awake = stalled + gain(now->running_ns, before.running_ns);
	double total = MAX(MAX(awake, (double)poll->running_ns), 1);

	poll->running_ns = 0;
	for_each_element(struct blame_event, blame, poll->image->resolved->blames) {
		if (blame->of.thread < FIRST_TASK_ID || blame->activity != ACTIVITY_RUNNING)
			continue;
		blame->time.stalled_ns = (uint64_t)((double)blame->time.ns * stalled / total);
		if (!blame->is_hand_over_sample)
			blame->time.blocked_ns =
				(uint64_t)((double)blame->time.ns * (1 - awake / total));
	}
}

static void add_task_state(struct task_poll *poll, struct task_record *record)
{
	/* First, since frames can show it to be waiting for a lock. */
	stack_ref(stack_of(poll, record));

	struct thread_state *state = array_add(poll->image->resolved->thread_states);

	*state = record->state;
	state->is_waiting = record->latest.state == TASK_WAITING;
	state->age_seconds = seconds_from_ns(record->listed_at - state->wait_start);
	if (state->kind == WAIT_POOL)
		state->holder = (struct holder){0};
}

void report_tasks(struct task_poll *poll, const struct raw_events *raw)
{

	if (!g_hash_table_size(poll->records))
		return;
	study_carriers(poll, raw->raw_states);
	process_facts_limit(&poll->image->facts,
			    "Its threads with no tid share native ones, and are sampled: their "
			    "times are estimates, and their waits are known from the attach on.");
	for_each_value(struct task_record, record, poll->records) {
		if (!raw->has_ended && !poll->is_stopped) {
			name_task(poll, record);
			add_task_state(poll, record);
		}
		/* It may have been stopped for all that time. */
		if (poll->is_stopped) {
			record->state.wait_start = record->listed_at;
			record->uncounted_ns = 0;
		}
		report_task(poll, record, raw->has_ended);
	}
	if (raw->has_ended)
		g_hash_table_remove_all(poll->records);
}
