/* Looks at each thread of a sweep: what it waits for, who holds that, and its stack. */
#include "reader/reader_private.h"

#include "process/sockets.h"
#include "runtime/native/syscalls.h"

/* A blocked thread stands still, so there is time to copy more than BPF does. */
#define BLOCKED_STACK_BYTES (64 << 10)
/* Per sweep, besides the waiters and holders of locks. The rest get their turn at the next. */
#define MAX_OTHER_INSPECTIONS 1024
/* A busy pool's threads seldom idle for this long, so looking at those that do costs little. */
#define LONG_IDLE_NS 500000000
/* Samples speak for a runtime's shorter waits, and reading its frames from here is slow. */
#define LASTING_WAIT_NS 100000000

/* A worker stuck in a job can look like an idle one. Each sweep checks a few, and all in the end.
 */
#define MAX_DUTY_CHECKS 16
#define DUTY_CHECK_NS 900000000
#define OVERDUE_DUTY_CHECK_NS 10000000000ULL

struct sweep {
	struct reader *reader;
	const struct batch *batch;
	uint8_t *stack;
	struct runtime_copy *runtime_copy;
	unsigned int other_inspections;
	unsigned int duty_checks;
	GHashTable *holders;	  /* struct holder, by lock */
	GHashTable *socket_roles; /* read when first needed */
};

/* Reads a blocked thread as BPF would have when it blocked. Keeps nothing if it has moved. */
static void inspect(struct sweep *sweep, const struct thread_row *row)
{
	struct reader *reader = sweep->reader;
	const struct runtime *managed = &reader->managed;
	const struct process *process = reader->context.process;
	struct wait_cause cause = row->cause;
	bool refined = managed->ops && managed->ops->refine_cause(managed->state, row, &cause);
	struct thread_view view = {.regs = &row->regs,
				   .cause = &cause,
				   .time = row->time,
				   .blocked_tid = (pid_t)row->who.tid};
	uint8_t lock_bytes[LOCK_BYTES];

	if (managed->ops) {
		view.runtime_copy = sweep->runtime_copy;
		view.runtime_size =
			managed->ops->copy_frames(managed->state, &row->regs, sweep->runtime_copy);
		refined |= managed->ops->refine_by_frames &&
			   managed->ops->refine_by_frames(managed->state, &view, &cause);
	}
	if (!view.runtime_size || cause.class == CAUSE_FUTEX ||
	    sweep->runtime_copy->wants_native_stack) {
		view.stack = (struct stack_copy){row->regs.value[USER_SP], sweep->stack, 0};
		view.stack.size = process_read_some(process, view.stack.base, sweep->stack,
						    BLOCKED_STACK_BYTES);
	}
	if (cause.class == CAUSE_FUTEX && cause.address &&
	    process_read(process, lock_slot(cause.address), lock_bytes, sizeof(lock_bytes)))
		view.lock_bytes = lock_bytes;
	if (!process_thread_is_at(process, (pid_t)row->who.tid, &row->regs))
		return;

	struct known_wait *known = add_known_wait(reader, row->who.serial, row->wait);

	stack_unref(known->stack);
	known->line_effort = line_effort_for(reader, &cause);
	known->stack = ask_stack(reader, &view, known->line_effort);
	known->pool = note_duty(reader, row->who.serial, &view, known->stack);
	known->inspected = true;
	known->refined = refined;
	known->cause = cause;
	if ((cause.flags & CAUSE_BEGAN_LATER) && !known->began_at) {
		known->began_at = row->time;
		known->began_at_sweep = reader->sweeps;
	}
	show_waiter(reader, &view, known->stack);
	known->was_lock = ask_meaning(reader, &cause).lock != NULL;
}

static bool needs_inspection(struct reader *reader, const struct thread_row *row)
{
	const struct known_wait *known = find_known_wait(reader, row->who.serial, row->wait);

	if (!known || !known->stack)
		return !known || !known->inspected;
	if (is_owed_lines(reader, known, &row->cause))
		return true;
	if (known->inspected)
		return known->was_lock && ask_meaning(reader, &known->cause).kind == WAIT_UNKNOWN;
	/* The sample may be from before the runtime was known, or of a lock between two owners. */
	return row->cause.class < CAUSE_RUNTIME_CALL &&
	       (reader->managed.ops ||
		(row->cause.address && ask_meaning(reader, &row->cause).kind == WAIT_UNKNOWN));
}

static struct holder holder_of(struct sweep *sweep, const struct wait_cause *cause,
			       remote_addr lock)
{
	struct holder *holder = g_hash_table_lookup(sweep->holders, NUMBER_KEY(lock));

	if (!holder) {
		holder = g_new(struct holder, 1);
		*holder = ask_holder(sweep->reader, cause);
		g_hash_table_insert(sweep->holders, NUMBER_KEY(lock), holder);
	}
	return *holder;
}

static void sight_blocked(struct sweep *sweep, const struct thread_row *row,
			  struct sighting *sighting)
{
	struct reader *reader = sweep->reader;
	struct known_wait *known = find_known_wait(reader, row->who.serial, row->wait);
	const struct wait_cause *cause = known && known->refined ? &known->cause : &row->cause;
	struct wait_meaning meaning =
		meaning_at(reader, row->who.serial, cause, known ? known->stack : NULL,
			   known ? known->pool : 0);

	if (known) {
		known->needed_at_sweep = reader->sweeps;
		stack_replace(&sighting->of.stack, known->stack);
	}
	sighting->of.lock = reading_mention(reader->reading, meaning.lock);
	sighting->activity = ask_activity(reader, &(struct thread_view){.cause = cause},
					  sighting->of.stack, meaning.activity);
	sighting->kind = meaning.kind;
	sighting->wait = row->wait;
	sighting->wait_start = known && known->began_at ? known->began_at : row->wait_start;
	sighting->age_seconds = seconds_from_ns(row->time - MIN(sighting->wait_start, row->time));
	sighting->timed = meaning.timed;
	/* The GVL's holders are charged at the tick, never at the end of a wait. */
	sighting->unblamed_seconds =
		meaning.kind == WAIT_GVL ? 0 : seconds_from_ns(row->unblamed_ns);
	if (!sighting->of.lock || meaning.kind == WAIT_POOL)
		return;
	sighting->holder = holder_of(sweep, cause, sighting->of.lock);
	/* It got the lock after the sweep saw it waiting. */
	if (sighting->holder.thread == row->who.serial &&
	    !process_thread_is_at(reader->context.process, (pid_t)row->who.tid, &row->regs))
		sighting->holder = (struct holder){.unknown_reason = "the lock was changing hands"};
}

/* BPF cannot see what a poll from before the attach is watching. A listener means work. */
static bool polls_listener(struct sweep *sweep, const struct thread_row *row)
{
	const struct process *process = sweep->reader->context.process;
	struct known_wait *known = find_known_wait(sweep->reader, row->who.serial, row->wait);
	int descriptor;

	if (!known || !(row->cause.flags & CAUSE_ONE_CONNECTION) || !polled_descriptors(row))
		return false;
	if (!known->poll_checked &&
	    process_read(process, polled_descriptors(row), &descriptor, sizeof(descriptor))) {
		g_autofree char *name = socket_name(process, descriptor);

		sweep->socket_roles = sweep->socket_roles ?: socket_roles_read(process);
		known->polls_listener = socket_role(sweep->socket_roles, name) == SOCKET_LISTENER;
	}
	known->poll_checked = true;
	return known->polls_listener;
}

static void sight(struct sweep *sweep, const struct thread_row *row, struct sighting *sighting)
{
	struct reader *reader = sweep->reader;

	sighting->of.thread = row->who.serial;
	sighting->is_waiting = row->phase != PHASE_RUNNING;
	if (row->phase == PHASE_BLOCKED) {
		sight_blocked(sweep, row, sighting);
		return;
	}
	sighting->activity = ACTIVITY_RUNNING;
	sighting->kind = WAIT_CPU;
	stack_replace(&sighting->of.stack,
		      g_hash_table_lookup(reader->running_stacks, NUMBER_KEY(row->who.serial)));
}

/* Gives the threads that matter to a stuck lock the closer look that the cap may have denied. */
static void complete_holders(struct sweep *sweep)
{
	struct reader *reader = sweep->reader;
	g_autoptr(GHashTable) holders = g_hash_table_new(NULL, NULL);
	bool any_unknown = false;

	for_each_value(const struct holder, holder, sweep->holders) {
		g_hash_table_add(holders, NUMBER_KEY(holder->thread));
		any_unknown |= holder->status == HOLDER_UNKNOWN;
	}
	for (guint i = 0; i < sweep->batch->rows->len; i++) {
		const struct thread_row *row =
			&g_array_index(sweep->batch->rows, struct thread_row, i);
		struct sighting *sighting =
			&g_array_index(reader->reading->sightings, struct sighting, i);
		bool is_holder = g_hash_table_contains(holders, NUMBER_KEY(row->who.serial));

		if (row->phase != PHASE_BLOCKED)
			continue;
		if (is_holder && needs_inspection(reader, row)) {
			inspect(sweep, row);
			sight(sweep, row, sighting);
		}
		if ((is_holder || any_unknown) && polls_listener(sweep, row))
			sighting->activity = ACTIVITY_WAITING_FOR_WORK;
	}
}

static void list_threads(struct reader *reader, const struct batch *batch)
{
	g_autoptr(GHashTable) stacks = reader->running_stacks;
	const char *limit = NULL;

	reader->running_stacks = g_hash_table_new_full(NULL, NULL, NULL, stack_unref);
	g_hash_table_remove_all(reader->context.threads);
	for_each_element(const struct thread_row, row, batch->rows) {
		void *id = NUMBER_KEY(row->who.serial);
		struct stack *running = g_hash_table_lookup(stacks, id);

		g_hash_table_insert(reader->context.threads, NUMBER_KEY(row->who.inner_tid),
				    g_memdup2(row, sizeof(*row)));
		if (running)
			g_hash_table_insert(reader->running_stacks, id, stack_ref(running));
	}
	if (reader->managed.ops)
		limit = reader->managed.ops->list_threads(reader->managed.state);
	if (limit)
		process_facts_limit(&reader->facts, "%s", limit);
}

static bool is_passing(const struct thread_row *row)
{
	return row->cause.class >= CAUSE_RUNTIME_CALL &&
	       row->time < row->wait_start + LASTING_WAIT_NS;
}

static bool has_lock_waiter(const struct batch *batch)
{
	for_each_element(const struct thread_row, row, batch->rows)
		if (row->phase == PHASE_BLOCKED && row->cause.address &&
		    row->cause.class != CAUSE_GVL && !is_passing(row))
			return true;
	return false;
}

/* Most threads are, and their stacks matter only beside a lock's waiters. */
static bool is_plainly_idle(struct reader *reader, const struct thread_row *row)
{
	/* Only frames show a lock that is built on a condition variable. */
	if (row->cause.class == CAUSE_RUNTIME_CALL && reader->managed.ops &&
	    reader->managed.ops->refine_by_frames && row->time > row->wait_start + LONG_IDLE_NS &&
	    ask_meaning(reader, &row->cause).activity == ACTIVITY_WAITING_FOR_WORK)
		return false;
	return !row->cause.address &&
	       (!reader->managed.ops || row->cause.class >= CAUSE_RUNTIME_CALL) &&
	       ask_meaning(reader, &row->cause).kind == WAIT_IDLE;
}

static bool is_worth_inspecting(struct reader *reader, const struct thread_row *row, bool wants_all)
{
	const struct runtime *managed = &reader->managed;

	if (row->phase != PHASE_BLOCKED || is_passing(row))
		return false;
	/* A picture can show where threads idle. */
	wants_all |= reader->has_timeline && row->time > row->wait_start + LONG_IDLE_NS;
	return (needs_inspection(reader, row) && (wants_all || !is_plainly_idle(reader, row))) ||
	       (managed->ops && managed->ops->needs_another_look &&
		managed->ops->needs_another_look(managed->state, row));
}

static bool needs_duty_check(struct sweep *sweep, const struct thread_row *row)
{
	struct reader *reader = sweep->reader;
	uint64_t age_ns = row->time - MIN(row->wait_start, row->time);

	if (row->phase != PHASE_BLOCKED || row->cause.class != CAUSE_RUNTIME_CALL ||
	    !needs_inspection(reader, row) ||
	    ask_meaning(reader, &row->cause).activity == ACTIVITY_UNKNOWN)
		return false;
	if (age_ns > OVERDUE_DUTY_CHECK_NS ||
	    (age_ns > LONG_IDLE_NS &&
	     meaning_at(reader, row->who.serial, &row->cause, NULL, 0).kind != WAIT_IDLE))
		return true;
	return (age_ns > DUTY_CHECK_NS || is_mix_in_doubt(reader, row)) &&
	       sweep->duty_checks++ < MAX_DUTY_CHECKS;
}

void look_closer(struct reader *reader, const struct batch *batch, const struct thread_row *row,
		 struct sighting *sighting)
{
	if (row->phase != PHASE_BLOCKED)
		return;

	g_autofree uint8_t *stack = g_malloc(BLOCKED_STACK_BYTES);
	g_autofree struct runtime_copy *runtime_copy = g_new(struct runtime_copy, 1);
	g_autoptr(GHashTable) holders = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct sweep sweep = {reader, batch, stack, runtime_copy, .holders = holders};

	if (needs_inspection(reader, row))
		inspect(&sweep, row);
	sight(&sweep, row, sighting);
}

void read_sweep(struct reader *reader, const struct batch *batch)
{
	g_autofree uint8_t *stack = g_malloc(BLOCKED_STACK_BYTES);
	g_autofree struct runtime_copy *runtime_copy = g_new(struct runtime_copy, 1);
	g_autoptr(GHashTable) holders = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct sweep sweep = {reader, batch, stack, runtime_copy, .holders = holders};
	bool wants_all = has_lock_waiter(batch);

	list_threads(reader, batch);
	for_each_element(const struct thread_row, row, batch->rows)
		if ((is_worth_inspecting(reader, row, wants_all) ||
		     needs_duty_check(&sweep, row)) &&
		    (row->cause.address || sweep.other_inspections++ < MAX_OTHER_INSPECTIONS))
			inspect(&sweep, row);
	for_each_element(const struct thread_row, row, batch->rows) {
		sight(&sweep, row, array_add(reader->reading->sightings));
		ask_name(reader, row->who.serial, &(struct thread_view){.regs = &row->regs});
	}
	complete_holders(&sweep);
	g_clear_pointer(&sweep.socket_roles, g_hash_table_unref);
}
