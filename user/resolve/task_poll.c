/* Times tasks by looking at them all now and then. Each look stands for the time since the last.
 */
#include "resolve/resolver_private.h"

/* The kernel counts its serials up from 1. */
#define FIRST_TASK_ID 0x80000000U
#define TASK_IDS 0x7fffffffU
#define COST_SMOOTHING 16

struct task_record {
	struct task latest;
	thread_id id;
	unsigned int number;
	uint64_t met_at;
	uint64_t listed_at;
	uint64_t running_ns; /* since the last sweep */

	/* Its present wait. */
	struct wait_cause cause; /* the latest's, refined */
	enum wait_kind kind;
	enum activity activity;
	bool timed;
	remote_addr lock;
	remote_addr pool;
	struct holder holder;
	uint64_t wait_start;
	uint64_t unbilled_ns;
	uint64_t moved_at; /* when it was last found to have run */
	bool has_stack;	   /* it was read, if to no avail */
	struct stack *stack;
};

struct task_poll {
	GHashTable *records; /* by id */
	unsigned int tasks_met;
	uint32_t id_base; /* random, since the process state outlasts an exec */
	uint64_t called_at;
	double cost_seconds;
	bool is_stopped;
	struct thread_times carrier_times; /* summed at the last sweep */
	uint64_t running_ns;		   /* of all tasks, since then */
};

static void record_free(void *record)
{
	stack_unref(((struct task_record *)record)->stack);
	g_free(record);
}

struct task_poll *task_poll_new(void)
{
	struct task_poll *call = g_new0(struct task_poll, 1);

	call->records = g_hash_table_new_full(NULL, NULL, NULL, record_free);
	call->id_base = g_random_int();
	return call;
}

void task_poll_free(struct task_poll *call)
{
	g_hash_table_unref(call->records);
	g_free(call);
}

double resolver_task_poll_cost(const struct resolver *resolver)
{
	return g_hash_table_size(resolver->task_poll->records) ? resolver->task_poll->cost_seconds
							       : -1;
}

static struct task_record *find_record(const struct resolver *resolver, thread_id id)
{
	return g_hash_table_lookup(resolver->task_poll->records, NUMBER_KEY(id));
}

static void name_task(struct resolver *resolver, const struct task_record *record)
{
	GHashTable *names = resolver->resolved->thread_names;

	ask_name(resolver, record->id,
		 &(struct thread_view){
			 .regs = &(struct user_regs){.thread_pointer = record->latest.handle}});
	if (!g_hash_table_contains(names, NUMBER_KEY(record->id)))
		g_hash_table_insert(names, NUMBER_KEY(record->id),
				    g_strdup_printf("thread %u", record->number));
}

static struct task_record *record_for(struct resolver *resolver, const struct task *task)
{
	struct task_poll *call = resolver->task_poll;
	void *handle = NUMBER_KEY(task->handle);
	struct task_record *record = find_record(
		resolver, GPOINTER_TO_UINT(g_hash_table_lookup(resolver->context.tasks, handle)));

	if (record)
		return record;
	record = g_new0(struct task_record, 1);
	record->latest.handle = task->handle;
	record->met_at = call->called_at;
	record->number = ++call->tasks_met;
	record->id = FIRST_TASK_ID + (call->id_base + record->number) % TASK_IDS;
	g_hash_table_insert(call->records, NUMBER_KEY(record->id), record);
	g_hash_table_insert(resolver->context.tasks, handle, NUMBER_KEY(record->id));
	name_task(resolver, record);
	return record;
}

static void explain(struct resolver *resolver, struct task_record *record)
{
	struct wait_meaning meaning = {.kind = WAIT_CPU, .activity = ACTIVITY_RUNNING};

	if (record->latest.state >= TASK_IN_NATIVE_CODE)
		meaning = meaning_at(resolver, record->id, &record->cause, record->stack,
				     record->pool);
	record->kind = meaning.kind;
	record->activity = meaning.activity;
	record->timed = meaning.timed;
	record->lock = resolved_events_mention(resolver->resolved, meaning.lock);
}

static struct stack *stack_of(struct resolver *resolver, struct task_record *record)
{
	if (record->has_stack)
		return record->stack;

	const struct runtime *managed = &resolver->managed;
	const struct user_regs regs = {.thread_pointer = record->latest.handle};
	g_autofree struct runtime_copy *copy = g_new(struct runtime_copy, 1);
	g_autoptr(GPtrArray) frames = frame_list_new();
	const struct thread_view view = {
		.regs = &regs,
		.cause = &record->cause,
		.runtime_copy = copy,
		.runtime_size = managed->ops->copy_frames(managed->state, &regs, copy),
	};

	managed->ops->refine_by_frames(managed->state, &view, &record->cause);
	managed->ops->add_frames(managed->state, &view, frames);
	record->stack = stack_new(frames);
	record->has_stack = true;
	record->pool = note_request_state(resolver, record->id, &view, record->stack);
	managed->ops->study_wait(managed->state, &view, record->stack);
	explain(resolver, record);
	return record->stack;
}

static void count_wait(struct resolver *resolver, struct task_record *record, bool has_ended)
{
	uint64_t ns = record->unbilled_ns, length_ns = record->listed_at - record->wait_start;

	if (record->latest.state != TASK_WAITING && record->latest.state != TASK_READY)
		return;
	/* Again, since the resolved events may be a new one. */
	explain(resolver, record);
	*(struct timed_wait *)array_add(resolver->resolved->waits) = (struct timed_wait){
		.of = {stack_ref(record->stack), record->id, record->lock, (double)ns},
		.kind = record->kind,
		.time = {.ns = ns,
			 .runnable_ns = record->kind == WAIT_CPU ? ns : 0,
			 .longest_ns = length_ns,
			 .ended = has_ended,
			 .finished = has_ended,
			 .finished_ns = has_ended ? length_ns : 0},
		.bucket = duration_bucket(length_ns),
	};
	if (resolver->has_timeline)
		*(struct timed_span *)array_add(resolver->resolved->spans) =
			(struct timed_span){{stack_ref(record->stack), record->id, record->lock, 0},
					    record->kind,
					    .start = record->listed_at - ns,
					    record->listed_at,
					    record->listed_at,
					    .goes_on = length_ns >= ns};
	record->unbilled_ns = 0;
}

static void report_task(struct resolver *resolver, struct task_record *record, bool has_ended)
{
	count_wait(resolver, record, has_ended);
	*(struct task_time *)array_add(resolver->resolved->tasks) = (struct task_time){
		record->id, has_ended, record->running_ns, record->met_at, record->listed_at};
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

static void note_task(struct resolver *resolver, const struct task *task, uint64_t now, uint64_t ns)
{
	struct task_record *record = record_for(resolver, task);

	/* The list changed as it was read, and has this one twice. */
	if (record->listed_at == now)
		return;
	if (!goes_on(&record->latest, task)) {
		count_wait(resolver, record, true);
		record->wait_start = now;
	}
	/* A place in the GVL's queue changes with its neighbours'. */
	if (record->wait_start == now ||
	    (task->fingerprint != record->latest.fingerprint && task->cause.class != CAUSE_GVL)) {
		record->latest = *task;
		record->cause = task->cause;
		record->moved_at = now;
		record->has_stack = false;
		g_clear_pointer(&record->stack, stack_unref);
	}
	if (resolver->task_poll->is_stopped)
		record->wait_start = now;
	record->listed_at = now;
	explain(resolver, record);
	if (task->state == TASK_RUNNING) {
		record->running_ns += ns;
		resolver->task_poll->running_ns += ns;
	} else if (task->state != TASK_IN_NATIVE_CODE) {
		record->unbilled_ns += ns;
	}
	/* In a server, only frames tell an idle wait from one for a connection or a result. */
	if (task->state == TASK_WAITING && (record->kind != WAIT_IDLE || is_server(resolver)))
		stack_of(resolver, record);
}

static gboolean drop_if_gone(void *id, void *data, void *context)
{
	struct resolver *resolver = context;
	struct task_record *record = data;

	(void)id;
	if (record->listed_at == resolver->task_poll->called_at)
		return false;
	report_task(resolver, record, true);
	g_hash_table_remove(resolver->context.tasks, NUMBER_KEY(record->latest.handle));
	return true;
}

static void blame_holder(struct resolver *resolver, const struct task_record *waiter, uint64_t ns,
			 unsigned int crowd_size, bool has_changed_hands)
{
	struct task_record *holder = find_record(resolver, waiter->holder.thread);
	struct blame_event *blame = array_add(resolver->resolved->blames);
	bool is_mutex = waiter->kind == WAIT_LOCK;

	blame->of = (struct attribution){.thread = waiter->id, .lock = waiter->lock};
	blame->time.hand_overs = has_changed_hands;
	/* A lock that is free and has waiters is held up by its heir, who is in the GVL's queue. */
	if (is_mutex && (!holder || holder->kind == WAIT_GVL))
		blame->time.gvl_ns = ns * crowd_size;
	if (!holder)
		return;
	blame->of = (struct attribution){stack_ref(stack_of(resolver, holder)), holder->id,
					 waiter->lock, (double)(ns * crowd_size)};
	blame->time.ns = ns * crowd_size;

	blame->is_hand_over_sample = is_mutex;
	blame->activity = holder->activity;
	blame->inner_lock = is_mutex ? holder->lock : 0;
	if (resolver->has_timeline)
		*(struct timed_span *)array_add(resolver->resolved->spans) =
			(struct timed_span){{.thread = holder->id, .lock = waiter->lock},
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
static bool may_have_had_turn(const struct resolver *resolver, const struct task_record *waiter,
			      const struct holder *holder)
{
	const struct task_record *held_by = find_record(resolver, holder->thread);
	bool is_in_no_block = holder->place == PLACE_LEFT || holder->place == PLACE_NO_BLOCK;

	if (holder->thread != waiter->holder.thread)
		return true;
	if (!held_by || held_by->moved_at != waiter->listed_at)
		return false;
	return !is_in_no_block || waiter->moved_at == waiter->listed_at;
}

static void blame_holders(struct resolver *resolver, uint64_t ns)
{
	g_autoptr(GHashTable) crowds = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	for_each_value(struct task_record, waiter, resolver->task_poll->records) {
		if (!waiter->lock || waiter->kind == WAIT_POOL)
			continue;

		struct crowd *crowd = g_hash_table_lookup(crowds, NUMBER_KEY(waiter->lock));
		struct holder holder =
			crowd ? crowd->first->holder : ask_holder(resolver, &waiter->cause);

		if (!crowd) {
			crowd = g_memdup2(&(struct crowd){.first = waiter}, sizeof(*crowd));
			g_hash_table_insert(crowds, NUMBER_KEY(waiter->lock), crowd);
		}
		crowd->count++;
		if (waiter->kind == WAIT_LOCK && waiter->wait_start != waiter->listed_at &&
		    may_have_had_turn(resolver, waiter, &holder)) {
			count_wait(resolver, waiter, true);
			waiter->wait_start = waiter->listed_at;
			crowd->has_changed_hands = true;
		}
		waiter->holder = holder;
	}
	for_each_value(const struct crowd, crowd, crowds)
		blame_holder(resolver, crowd->first, ns, crowd->count, crowd->has_changed_hands);
}

void poll_tasks(struct resolver *resolver)
{
	const struct runtime *managed = &resolver->managed;
	struct task_poll *call = resolver->task_poll;

	if (!managed->ops || !managed->ops->list_tasks)
		return;

	g_autoptr(GArray) tasks = array_new(sizeof(struct task), NULL);
	double started_at = thread_cpu_seconds();
	uint64_t now = monotonic_ns();
	uint64_t ns =
		g_hash_table_size(call->records) && !call->is_stopped ? now - call->called_at : 0;

	call->called_at = now;
	allow_reads(resolver, 0);
	managed->ops->list_tasks(managed->state, tasks);
	allow_reads(resolver, tasks->len);
	for_each_element(const struct task, task, tasks)
		note_task(resolver, task, now, ns);
	g_hash_table_foreach_remove(call->records, drop_if_gone, resolver);
	blame_holders(resolver, ns);
	/* A mean, or looks at a cheap state would come more often, and stand for less. */
	call->cost_seconds +=
		(thread_cpu_seconds() - started_at - call->cost_seconds) / COST_SMOOTHING;
}

static double gain(uint64_t now, uint64_t before)
{
	return (double)(now - MIN(before, now));
}

/* A task that looks as if it ran may have lacked a CPU, or slept in C: its carrier thread's times
 * tell. */
static void study_carriers(struct resolver *resolver, const GArray *raw_states)
{
	struct task_poll *call = resolver->task_poll;
	struct thread_times before = call->carrier_times, *now = &call->carrier_times;

	*now = (struct thread_times){0};
	call->is_stopped = false;
	for_each_element(const struct raw_thread_state, raw_state, raw_states) {
		now->running_ns += raw_state->times.running_ns;
		now->stalled_ns += raw_state->times.stalled_ns;
		call->is_stopped |= raw_state->phase == PHASE_BLOCKED &&
				    raw_state->cause.class == CAUSE_STOPPED;
	}

	double stalled = gain(now->stalled_ns, before.stalled_ns);
	double awake = stalled + gain(now->running_ns, before.running_ns);
	double total = MAX(MAX(awake, (double)call->running_ns), 1);

	call->running_ns = 0;
	for_each_element(struct blame_event, blame, resolver->resolved->blames) {
		if (blame->of.thread < FIRST_TASK_ID || blame->activity != ACTIVITY_RUNNING)
			continue;
		blame->time.stalled_ns = (uint64_t)((double)blame->time.ns * stalled / total);
		if (!blame->is_hand_over_sample)
			blame->time.blocked_ns =
				(uint64_t)((double)blame->time.ns * (1 - awake / total));
	}
}

static void add_task_state(struct resolver *resolver, struct task_record *record)
{
	/* First, since frames can show it to be waiting for a lock. */
	struct stack *stack = stack_of(resolver, record);

	*(struct thread_state *)array_add(resolver->resolved->thread_states) =
		(struct thread_state){
			.of = {stack_ref(stack), record->id, record->lock, 0},
			.activity = record->activity,
			.is_waiting = record->latest.state == TASK_WAITING,
			.kind = record->kind,
			.wait_start = record->wait_start,
			.age_seconds = seconds_from_ns(record->listed_at - record->wait_start),
			.timed = record->timed,
			.holder = record->kind == WAIT_POOL ? (struct holder){0} : record->holder,
		};
}

void report_tasks(struct resolver *resolver, const struct raw_events *raw)
{
	struct task_poll *call = resolver->task_poll;

	if (!g_hash_table_size(call->records))
		return;
	study_carriers(resolver, raw->raw_states);
	process_facts_limit(&resolver->facts,
			    "Its threads with no tid share native ones, and are sampled: their "
			    "times are estimates, and their waits are known from the attach on.");
	for_each_value(struct task_record, record, call->records) {
		if (!raw->has_ended && !call->is_stopped) {
			name_task(resolver, record);
			add_task_state(resolver, record);
		}
		/* It may have been stopped for all that time. */
		if (call->is_stopped) {
			record->wait_start = record->listed_at;
			record->unbilled_ns = 0;
		}
		report_task(resolver, record, raw->has_ended);
	}
	if (raw->has_ended)
		g_hash_table_remove_all(call->records);
}
