/* Times guests by looking at them all now and then. Each look stands for the time since the last.
 */
#include "reader/reader_private.h"

/* The kernel counts its serials up from 1. */
#define FIRST_GUEST_ID 0x80000000U
#define GUEST_IDS 0x7fffffffU
#define COST_SMOOTHING 16

struct guest_record {
	struct guest latest;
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

struct roll_call {
	GHashTable *records; /* by id */
	unsigned int guests_met;
	uint32_t id_base; /* random, since the ledger outlasts an exec */
	uint64_t called_at;
	double cost_seconds;
	bool is_stopped;
	struct thread_times host_times; /* summed at the last sweep */
	uint64_t running_ns;		/* of all guests, since then */
};

static void record_free(void *record)
{
	stack_unref(((struct guest_record *)record)->stack);
	g_free(record);
}

struct roll_call *roll_call_new(void)
{
	struct roll_call *call = g_new0(struct roll_call, 1);

	call->records = g_hash_table_new_full(NULL, NULL, NULL, record_free);
	call->id_base = g_random_int();
	return call;
}

void roll_call_free(struct roll_call *call)
{
	g_hash_table_unref(call->records);
	g_free(call);
}

double reader_roll_call_cost(const struct reader *reader)
{
	return g_hash_table_size(reader->roll_call->records) ? reader->roll_call->cost_seconds : -1;
}

static struct guest_record *find_record(const struct reader *reader, thread_id id)
{
	return g_hash_table_lookup(reader->roll_call->records, NUMBER_KEY(id));
}

static void name_guest(struct reader *reader, const struct guest_record *record)
{
	GHashTable *names = reader->reading->thread_names;

	ask_name(reader, record->id,
		 &(struct thread_view){
			 .regs = &(struct user_regs){.thread_pointer = record->latest.handle}});
	if (!g_hash_table_contains(names, NUMBER_KEY(record->id)))
		g_hash_table_insert(names, NUMBER_KEY(record->id),
				    g_strdup_printf("thread %u", record->number));
}

static struct guest_record *record_for(struct reader *reader, const struct guest *guest)
{
	struct roll_call *call = reader->roll_call;
	void *handle = NUMBER_KEY(guest->handle);
	struct guest_record *record = find_record(
		reader, GPOINTER_TO_UINT(g_hash_table_lookup(reader->context.guests, handle)));

	if (record)
		return record;
	record = g_new0(struct guest_record, 1);
	record->latest.handle = guest->handle;
	record->met_at = call->called_at;
	record->number = ++call->guests_met;
	record->id = FIRST_GUEST_ID + (call->id_base + record->number) % GUEST_IDS;
	g_hash_table_insert(call->records, NUMBER_KEY(record->id), record);
	g_hash_table_insert(reader->context.guests, handle, NUMBER_KEY(record->id));
	name_guest(reader, record);
	return record;
}

static void explain(struct reader *reader, struct guest_record *record)
{
	struct wait_meaning meaning = {.kind = WAIT_CPU, .activity = ACTIVITY_RUNNING};

	if (record->latest.state >= GUEST_IN_NATIVE_CODE)
		meaning =
			meaning_at(reader, record->id, &record->cause, record->stack, record->pool);
	record->kind = meaning.kind;
	record->activity = meaning.activity;
	record->timed = meaning.timed;
	record->lock = reading_mention(reader->reading, meaning.lock);
}

static struct stack *stack_of(struct reader *reader, struct guest_record *record)
{
	if (record->has_stack)
		return record->stack;

	const struct runtime *managed = &reader->managed;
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
	record->pool = note_duty(reader, record->id, &view, record->stack);
	managed->ops->study_wait(managed->state, &view, record->stack);
	explain(reader, record);
	return record->stack;
}

static void bill_wait(struct reader *reader, struct guest_record *record, bool has_ended)
{
	uint64_t ns = record->unbilled_ns, length_ns = record->listed_at - record->wait_start;

	if (record->latest.state != GUEST_WAITING && record->latest.state != GUEST_READY)
		return;
	/* Again, since the reading may be a new one. */
	explain(reader, record);
	*(struct timed_wait *)array_add(reader->reading->waits) = (struct timed_wait){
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
	if (reader->has_timeline)
		*(struct timed_interval *)array_add(reader->reading->intervals) =
			(struct timed_interval){
				{stack_ref(record->stack), record->id, record->lock, 0},
				record->kind,
				.start = record->listed_at - ns,
				record->listed_at,
				record->listed_at,
				.goes_on = length_ns >= ns};
	record->unbilled_ns = 0;
}

static void report_guest(struct reader *reader, struct guest_record *record, bool has_ended)
{
	bill_wait(reader, record, has_ended);
	*(struct guest_time *)array_add(reader->reading->guests) = (struct guest_time){
		record->id, has_ended, record->running_ns, record->met_at, record->listed_at};
	record->running_ns = 0;
}

static bool goes_on(const struct guest *before, const struct guest *now)
{
	/* A lock's waiter may time out and come back, so its holder decides: see may_have_had_turn.
	 */
	return now->state >= GUEST_IN_NATIVE_CODE && now->state == before->state &&
	       now->cause.address == before->cause.address &&
	       now->cause.site == before->cause.site &&
	       (now->cause.address || now->fingerprint == before->fingerprint);
}

static void note_guest(struct reader *reader, const struct guest *guest, uint64_t now, uint64_t ns)
{
	struct guest_record *record = record_for(reader, guest);

	/* The list changed as it was read, and has this one twice. */
	if (record->listed_at == now)
		return;
	if (!goes_on(&record->latest, guest)) {
		bill_wait(reader, record, true);
		record->wait_start = now;
	}
	/* A place in the GVL's queue changes with its neighbours'. */
	if (record->wait_start == now ||
	    (guest->fingerprint != record->latest.fingerprint && guest->cause.class != CAUSE_GVL)) {
		record->latest = *guest;
		record->cause = guest->cause;
		record->moved_at = now;
		record->has_stack = false;
		g_clear_pointer(&record->stack, stack_unref);
	}
	if (reader->roll_call->is_stopped)
		record->wait_start = now;
	record->listed_at = now;
	explain(reader, record);
	if (guest->state == GUEST_RUNNING) {
		record->running_ns += ns;
		reader->roll_call->running_ns += ns;
	} else if (guest->state != GUEST_IN_NATIVE_CODE) {
		record->unbilled_ns += ns;
	}
	/* In a server, only frames tell an idle wait from one for a connection or a result. */
	if (guest->state == GUEST_WAITING && (record->kind != WAIT_IDLE || is_server(reader)))
		stack_of(reader, record);
}

static gboolean drop_if_gone(void *id, void *data, void *context)
{
	struct reader *reader = context;
	struct guest_record *record = data;

	(void)id;
	if (record->listed_at == reader->roll_call->called_at)
		return false;
	report_guest(reader, record, true);
	g_hash_table_remove(reader->context.guests, NUMBER_KEY(record->latest.handle));
	return true;
}

static void charge_holder(struct reader *reader, const struct guest_record *waiter, uint64_t ns,
			  unsigned int crowd_size, bool has_changed_hands)
{
	struct guest_record *holder = find_record(reader, waiter->holder.thread);
	struct charge *charge = array_add(reader->reading->charges);
	bool is_mutex = waiter->kind == WAIT_LOCK;

	charge->of = (struct attribution){.thread = waiter->id, .lock = waiter->lock};
	charge->time.hand_overs = has_changed_hands;
	/* A lock that is free and has waiters is held up by its heir, who is in the GVL's queue. */
	if (is_mutex && (!holder || holder->kind == WAIT_GVL))
		charge->time.gvl_ns = ns * crowd_size;
	if (!holder)
		return;
	charge->of = (struct attribution){stack_ref(stack_of(reader, holder)), holder->id,
					  waiter->lock, (double)(ns * crowd_size)};
	charge->time.ns = ns * crowd_size;

	charge->is_hand_over_sample = is_mutex;
	charge->activity = holder->activity;
	charge->inner_lock = is_mutex ? holder->lock : 0;
	if (reader->has_timeline)
		*(struct timed_interval *)array_add(reader->reading->intervals) =
			(struct timed_interval){{.thread = holder->id, .lock = waiter->lock},
						.start = waiter->listed_at - ns,
						.end = waiter->listed_at,
						.is_hold = true};
}

/* The waiters of one lock at one roll call. */
struct crowd {
	const struct guest_record *first;
	unsigned int count;
	bool has_changed_hands;
};

/* Then its wait is known to be no older than this roll call. A turn can leave no trace on it. */
static bool may_have_had_turn(const struct reader *reader, const struct guest_record *waiter,
			      const struct holder *holder)
{
	const struct guest_record *held_by = find_record(reader, holder->thread);
	bool is_in_no_block = holder->place == PLACE_LEFT || holder->place == PLACE_NO_BLOCK;

	if (holder->thread != waiter->holder.thread)
		return true;
	if (!held_by || held_by->moved_at != waiter->listed_at)
		return false;
	return !is_in_no_block || waiter->moved_at == waiter->listed_at;
}

static void charge_holders(struct reader *reader, uint64_t ns)
{
	g_autoptr(GHashTable) crowds = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	for_each_value(struct guest_record, waiter, reader->roll_call->records) {
		if (!waiter->lock || waiter->kind == WAIT_POOL)
			continue;

		struct crowd *crowd = g_hash_table_lookup(crowds, NUMBER_KEY(waiter->lock));
		struct holder holder =
			crowd ? crowd->first->holder : ask_holder(reader, &waiter->cause);

		if (!crowd) {
			crowd = g_memdup2(&(struct crowd){.first = waiter}, sizeof(*crowd));
			g_hash_table_insert(crowds, NUMBER_KEY(waiter->lock), crowd);
		}
		crowd->count++;
		if (waiter->kind == WAIT_LOCK && waiter->wait_start != waiter->listed_at &&
		    may_have_had_turn(reader, waiter, &holder)) {
			bill_wait(reader, waiter, true);
			waiter->wait_start = waiter->listed_at;
			crowd->has_changed_hands = true;
		}
		waiter->holder = holder;
	}
	for_each_value(const struct crowd, crowd, crowds)
		charge_holder(reader, crowd->first, ns, crowd->count, crowd->has_changed_hands);
}

void call_roll(struct reader *reader)
{
	const struct runtime *managed = &reader->managed;
	struct roll_call *call = reader->roll_call;

	if (!managed->ops || !managed->ops->list_guests)
		return;

	g_autoptr(GArray) guests = array_new(sizeof(struct guest), NULL);
	double started_at = thread_cpu_seconds();
	uint64_t now = monotonic_ns();
	uint64_t ns =
		g_hash_table_size(call->records) && !call->is_stopped ? now - call->called_at : 0;

	call->called_at = now;
	allow_reads(reader, 0);
	managed->ops->list_guests(managed->state, guests);
	allow_reads(reader, guests->len);
	for_each_element(const struct guest, guest, guests)
		note_guest(reader, guest, now, ns);
	g_hash_table_foreach_remove(call->records, drop_if_gone, reader);
	charge_holders(reader, ns);
	/* A mean, or looks at a cheap state would come more often, and stand for less. */
	call->cost_seconds +=
		(thread_cpu_seconds() - started_at - call->cost_seconds) / COST_SMOOTHING;
}

static double gain(uint64_t now, uint64_t before)
{
	return (double)(now - MIN(before, now));
}

/* A guest that looks as if it ran may have lacked a CPU, or slept in C: its host's times tell. */
static void study_hosts(struct reader *reader, const GArray *rows)
{
	struct roll_call *call = reader->roll_call;
	struct thread_times before = call->host_times, *now = &call->host_times;

	*now = (struct thread_times){0};
	call->is_stopped = false;
	for_each_element(const struct thread_row, row, rows) {
		now->running_ns += row->times.running_ns;
		now->stalled_ns += row->times.stalled_ns;
		call->is_stopped |=
			row->phase == PHASE_BLOCKED && row->cause.class == CAUSE_STOPPED;
	}

	double stalled = gain(now->stalled_ns, before.stalled_ns);
	double awake = stalled + gain(now->running_ns, before.running_ns);
	double total = MAX(MAX(awake, (double)call->running_ns), 1);

	call->running_ns = 0;
	for_each_element(struct charge, charge, reader->reading->charges) {
		if (charge->of.thread < FIRST_GUEST_ID || charge->activity != ACTIVITY_RUNNING)
			continue;
		charge->time.stalled_ns = (uint64_t)((double)charge->time.ns * stalled / total);
		if (!charge->is_hand_over_sample)
			charge->time.blocked_ns =
				(uint64_t)((double)charge->time.ns * (1 - awake / total));
	}
}

static void sight_guest(struct reader *reader, struct guest_record *record)
{
	/* First, since frames can show it to be waiting for a lock. */
	struct stack *stack = stack_of(reader, record);

	*(struct sighting *)array_add(reader->reading->sightings) = (struct sighting){
		.of = {stack_ref(stack), record->id, record->lock, 0},
		.activity = record->activity,
		.is_waiting = record->latest.state == GUEST_WAITING,
		.kind = record->kind,
		.wait_start = record->wait_start,
		.age_seconds = seconds_from_ns(record->listed_at - record->wait_start),
		.timed = record->timed,
		.holder = record->kind == WAIT_POOL ? (struct holder){0} : record->holder,
	};
}

void report_guests(struct reader *reader, const struct batch *batch)
{
	struct roll_call *call = reader->roll_call;

	if (!g_hash_table_size(call->records))
		return;
	study_hosts(reader, batch->rows);
	process_facts_limit(&reader->facts,
			    "Its threads with no tid share native ones, and are sampled: their "
			    "times are estimates, and their waits are known from the attach on.");
	for_each_value(struct guest_record, record, call->records) {
		if (!batch->has_ended && !call->is_stopped) {
			name_guest(reader, record);
			sight_guest(reader, record);
		}
		/* It may have been stopped for all that time. */
		if (call->is_stopped) {
			record->wait_start = record->listed_at;
			record->unbilled_ns = 0;
		}
		report_guest(reader, record, batch->has_ended);
	}
	if (batch->has_ended)
		g_hash_table_remove_all(call->records);
}
