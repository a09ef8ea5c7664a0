#include "resolve/sweep.h"

#include <sys/syscall.h>

#include "model/frame_rules.h"
#include "process/polled.h"
#include "resolve/leader_reads.h"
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
#define MAX_REQUEST_CHECKS 16
#define REQUEST_CHECK_NS 900000000
#define OVERDUE_REQUEST_CHECK_NS 10000000000ULL

struct sweep {
	const struct inspector *inspector;
	uint8_t *stack;
	struct runtime_copy *runtime_copy;
	unsigned int other_inspections;
	unsigned int request_checks;
	GHashTable *holders; /* struct holder, by lock */
};

/* Reads a blocked thread as BPF would have when it blocked. Keeps nothing if it has moved. */
static void inspect(struct sweep *sweep, const struct raw_thread_state *raw_state)
{
	const struct inspector *inspector = sweep->inspector;
	const struct runtime *managed = &inspector->image->managed;
	const struct process *process = inspector->image->context.process;
	struct wait_cause cause = raw_state->cause;
	bool refined = knows_threads(managed) &&
		       managed->ops->refine_cause(managed->state, raw_state, &cause);
	struct thread_view view = {.regs = &raw_state->regs,
				   .cause = &cause,
				   .time = raw_state->time,
				   .blocked_tid = (pid_t)raw_state->who.tid};
	uint8_t lock_bytes[LOCK_BYTES];

	if (knows_threads(managed)) {
		view.runtime_copy = sweep->runtime_copy;
		view.runtime_size = managed->ops->copy_frames(managed->state, &raw_state->regs,
							      sweep->runtime_copy);
	}
	refined |= refine_by_frames(inspector->image, &view, &cause);
	if (!view.runtime_size || cause.class == CAUSE_FUTEX ||
	    sweep->runtime_copy->wants_native_stack) {
		view.stack = (struct stack_copy){raw_state->regs.value[USER_SP], sweep->stack, 0};
		view.stack.size = process_read_some(process, view.stack.base, sweep->stack,
						    BLOCKED_STACK_BYTES);
	}
	if (cause.class == CAUSE_FUTEX && cause.address &&
	    process_read(process, lock_slot(cause.address), lock_bytes, sizeof(lock_bytes)))
		view.lock_bytes = lock_bytes;
	if (!process_thread_is_at(process, (pid_t)raw_state->who.tid, &raw_state->regs))
		return;

	struct known_wait *known =
		add_known_wait(inspector->stacks, raw_state->who.serial, raw_state->wait);

	stack_unref(known->stack);
	known->line_effort = line_effort_for(inspector->lines, &cause);
	known->stack = ask_stack(inspector->image, &view, known->line_effort);
	known->pool =
		note_request_state(inspector->requests, raw_state->who.serial, &view, known->stack);
	known->inspected = true;
	known->refined = refined;
	known->cause = cause;
	if ((cause.flags & CAUSE_BEGAN_LATER) && !known->began_at) {
		known->began_at = raw_state->time;
		known->began_at_sweep = inspector->image->sweeps;
	}
	show_waiter(inspector->image, &view, known->stack);
	known->was_lock = ask_meaning(inspector->image, &cause).lock != NULL;
}

static bool needs_inspection(const struct inspector *inspector,
			     const struct raw_thread_state *raw_state)
{
	const struct known_wait *known =
		find_known_wait(inspector->stacks, raw_state->who.serial, raw_state->wait);

	if (!known || !known->stack)
		return !known || !known->inspected;
	if (is_owed_lines(inspector->lines, known->stack, known->line_effort, &raw_state->cause))
		return true;
	if (known->inspected)
		return known->was_lock &&
		       ask_meaning(inspector->image, &known->cause).kind == WAIT_UNKNOWN;
	/* The sample may be from before the runtime was known, or of a lock between two owners. */
	return raw_state->cause.class < CAUSE_RUNTIME_CALL &&
	       (may_be_runtimes(inspector->image, &raw_state->cause) ||
		(raw_state->cause.address &&
		 ask_meaning(inspector->image, &raw_state->cause).kind == WAIT_UNKNOWN));
}

static struct holder holder_of(struct sweep *sweep, const struct wait_cause *cause,
			       remote_addr lock)
{
	struct holder *holder = g_hash_table_lookup(sweep->holders, NUMBER_KEY(lock));

	if (!holder) {
		holder = g_new(struct holder, 1);
		*holder = ask_holder(sweep->inspector->image, cause);
		g_hash_table_insert(sweep->holders, NUMBER_KEY(lock), holder);
	}
	return *holder;
}

static void describe_blocked(struct sweep *sweep, const struct raw_thread_state *raw_state,
			     struct thread_state *state)
{
	const struct inspector *inspector = sweep->inspector;
	struct known_wait *known =
		find_known_wait(inspector->stacks, raw_state->who.serial, raw_state->wait);
	const struct wait_cause *cause =
		known && known->refined ? &known->cause : &raw_state->cause;
	struct wait_meaning meaning =
		meaning_at(inspector->splits, raw_state->who.serial, cause,
			   known ? known->stack : NULL, known ? known->pool : 0);

	if (known) {
		known->needed_at_sweep = inspector->image->sweeps;
		stack_replace(&state->of.stack, known->stack);
	}
	state->of.lock = resolved_events_mention(inspector->image->resolved, meaning.lock);
	state->activity = ask_activity(inspector->image, &(struct thread_view){.cause = cause},
				       state->of.stack, meaning.activity);
	state->kind = meaning.kind;
	state->wait = raw_state->wait;
	state->wait_start = known && known->began_at ? known->began_at : raw_state->wait_start;
	/* psycopg waits for a query's result in slices of 100 ms. */
	if (raw_state->silent_since && !state->of.lock &&
	    stack_request_state(state->of.stack).call == FRAME_ACTIVITY_QUERY)
		state->wait_start = raw_state->silent_since;
	state->age_seconds =
		seconds_from_ns(raw_state->time - MIN(state->wait_start, raw_state->time));
	state->timed = meaning.timed;
	/* The GVL's holders are blamed at the tick, never at the end of a wait. */
	state->unblamed_seconds =
		meaning.kind == WAIT_GVL ? 0 : seconds_from_ns(raw_state->unblamed_ns);
	if (!state->of.lock || meaning.kind == WAIT_POOL)
		return;
	state->holder = holder_of(sweep, cause, state->of.lock);
	/* It got the lock after the sweep saw it waiting. */
	if (state->holder.thread == raw_state->who.serial &&
	    !process_thread_is_at(inspector->image->context.process, (pid_t)raw_state->who.tid,
				  &raw_state->regs))
		state->holder = (struct holder){.unknown_reason = "the lock was changing hands"};
}

/* Among all of a select's descriptors, or as the first of a short poll's. */
static bool has_listener(const struct process_image *image,
			 const struct raw_thread_state *raw_state)
{
	const struct process *process = image->context.process;
	remote_addr list = polled_descriptors(raw_state);
	g_autoptr(GArray) members =
		list ? poll_members(process, list, 1)
		     : select_members(process, (pid_t)raw_state->who.tid, raw_state->cause.syscall);

	if (!members)
		return false;
	for_each_element(const int, descriptor, members) {
		g_autofree char *name = socket_name(process, *descriptor);

		if (socket_role(image->sockets, name) == SOCKET_LISTENER)
			return true;
	}
	return false;
}

/* BPF cannot see what a poll from before the attach is watching. A listener means work. */
static bool polls_listener(struct sweep *sweep, const struct raw_thread_state *raw_state)
{
	struct known_wait *known =
		find_known_wait(sweep->inspector->stacks, raw_state->who.serial, raw_state->wait);

	if (!known || !(raw_state->cause.flags & CAUSE_ONE_CONNECTION))
		return false;
	if (!known->poll_checked)
		known->polls_listener = has_listener(sweep->inspector->image, raw_state);
	known->poll_checked = true;
	return known->polls_listener;
}

/* BPF has judged it by its highest descriptor, which may be a server's wake-up pipe. */
static bool is_idle_select(const struct raw_thread_state *raw_state,
			   const struct thread_state *state)
{
	return state->kind == WAIT_IDLE && state->activity == ACTIVITY_IO &&
	       common_syscall(raw_state->cause.syscall) == SYS_pselect6 &&
	       raw_state->time > raw_state->wait_start + LONG_IDLE_NS;
}

static void describe(struct sweep *sweep, const struct raw_thread_state *raw_state,
		     struct thread_state *state)
{
	const struct inspector *inspector = sweep->inspector;

	state->of.thread = raw_state->who.serial;
	state->is_waiting = raw_state->phase != PHASE_RUNNING;
	if (raw_state->phase == PHASE_BLOCKED) {
		describe_blocked(sweep, raw_state, state);
		if (is_idle_select(raw_state, state) && polls_listener(sweep, raw_state))
			state->activity = ACTIVITY_WAITING_FOR_WORK;
		return;
	}
	state->activity = ACTIVITY_RUNNING;
	state->kind = WAIT_CPU;
	stack_replace(&state->of.stack, running_stack(inspector->stacks, raw_state->who.serial));
}

/* Gives the threads that matter to a stuck lock the closer look that the cap may have denied. */
static void complete_holders(struct sweep *sweep, const struct raw_events *raw)
{
	const struct inspector *inspector = sweep->inspector;
	g_autoptr(GHashTable) holders = g_hash_table_new(NULL, NULL);
	bool any_unknown = false;

	for_each_value(const struct holder, holder, sweep->holders) {
		g_hash_table_add(holders, NUMBER_KEY(holder->thread));
		for (int i = 0; i < MAX_NAMED_SUSPECTS; i++)
			g_hash_table_add(holders, NUMBER_KEY(holder->suspects[i]));
		any_unknown |= holder->status == HOLDER_UNKNOWN;
	}
	for (guint i = 0; i < raw->raw_states->len; i++) {
		const struct raw_thread_state *raw_state =
			&g_array_index(raw->raw_states, struct raw_thread_state, i);
		struct thread_state *state = &g_array_index(
			inspector->image->resolved->thread_states, struct thread_state, i);
		bool is_holder = g_hash_table_contains(holders, NUMBER_KEY(raw_state->who.serial));

		if (raw_state->phase != PHASE_BLOCKED)
			continue;
		if (is_holder && needs_inspection(inspector, raw_state)) {
			inspect(sweep, raw_state);
			describe(sweep, raw_state, state);
		}
		if ((is_holder || any_unknown) && polls_listener(sweep, raw_state))
			state->activity = ACTIVITY_WAITING_FOR_WORK;
	}
	find_leader_reads(inspector->image, raw->raw_states, holders);
}

void list_threads(const struct inspector *inspector, const struct raw_events *raw)
{
	const struct process_image *image = inspector->image;

	keep_running_stacks(inspector->stacks, raw->raw_states);
	g_hash_table_remove_all(image->context.threads);
	for_each_element(const struct raw_thread_state, raw_state, raw->raw_states)
		g_hash_table_insert(image->context.threads, NUMBER_KEY(raw_state->who.inner_tid),
				    g_memdup2(raw_state, sizeof(*raw_state)));
	image->native.ops->list_threads(image->native.state);
	if (image->managed.ops && image->managed.ops->list_threads)
		image->managed.ops->list_threads(image->managed.state);
}

static bool is_passing(const struct raw_thread_state *raw_state)
{
	return raw_state->cause.class >= CAUSE_RUNTIME_CALL &&
	       raw_state->time <
		       (raw_state->silent_since ?: raw_state->wait_start) + LASTING_WAIT_NS;
}

static bool has_lock_waiter(const struct raw_events *raw)
{
	for_each_element(const struct raw_thread_state, raw_state, raw->raw_states)
		if (raw_state->phase == PHASE_BLOCKED && raw_state->cause.address &&
		    raw_state->cause.class != CAUSE_GVL && !is_passing(raw_state))
			return true;
	return false;
}

/* Most threads are, and their stacks matter only beside a lock's waiters. */
static bool is_plainly_idle(const struct inspector *inspector,
			    const struct raw_thread_state *raw_state)
{
	/* Only frames show a lock that is built on a condition variable. */
	if (raw_state->cause.class == CAUSE_RUNTIME_CALL && inspector->image->managed.ops &&
	    inspector->image->managed.ops->refine.by_frames &&
	    raw_state->time > raw_state->wait_start + LONG_IDLE_NS &&
	    ask_meaning(inspector->image, &raw_state->cause).activity == ACTIVITY_WAITING_FOR_WORK)
		return false;
	return !raw_state->cause.address &&
	       (!may_be_runtimes(inspector->image, &raw_state->cause) ||
		raw_state->cause.class >= CAUSE_RUNTIME_CALL) &&
	       ask_meaning(inspector->image, &raw_state->cause).kind == WAIT_IDLE;
}

static bool is_worth_inspecting(const struct inspector *inspector,
				const struct raw_thread_state *raw_state, bool wants_all)
{
	const struct runtime *managed = &inspector->image->managed;

	if (raw_state->phase != PHASE_BLOCKED || is_passing(raw_state))
		return false;
	/* A picture can show where threads idle. */
	wants_all |= inspector->image->resolved->has_timeline &&
		     raw_state->time > raw_state->wait_start + LONG_IDLE_NS;
	return (needs_inspection(inspector, raw_state) &&
		(wants_all || !is_plainly_idle(inspector, raw_state))) ||
	       (managed->ops && managed->ops->refine.needs_another_look &&
		managed->ops->refine.needs_another_look(managed->state, raw_state));
}

static bool needs_request_check(struct sweep *sweep, const struct raw_thread_state *raw_state)
{
	const struct inspector *inspector = sweep->inspector;
	uint64_t age_ns = raw_state->time - MIN(raw_state->wait_start, raw_state->time);

	if (raw_state->phase != PHASE_BLOCKED || raw_state->cause.class != CAUSE_RUNTIME_CALL ||
	    !needs_inspection(inspector, raw_state) ||
	    ask_meaning(inspector->image, &raw_state->cause).activity == ACTIVITY_UNKNOWN)
		return false;
	if (age_ns > OVERDUE_REQUEST_CHECK_NS ||
	    (age_ns > LONG_IDLE_NS &&
	     meaning_at(inspector->splits, raw_state->who.serial, &raw_state->cause, NULL, 0)
			     .kind != WAIT_IDLE))
		return true;
	return (age_ns > REQUEST_CHECK_NS || is_split_in_doubt(inspector->splits, raw_state)) &&
	       sweep->request_checks++ < MAX_REQUEST_CHECKS;
}

void look_closer(const struct inspector *inspector, const struct raw_thread_state *raw_state,
		 struct thread_state *state)
{
	if (raw_state->phase != PHASE_BLOCKED)
		return;

	g_autofree uint8_t *stack = g_malloc(BLOCKED_STACK_BYTES);
	g_autofree struct runtime_copy *runtime_copy = g_new(struct runtime_copy, 1);
	g_autoptr(GHashTable) holders = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct sweep sweep = {inspector, stack, runtime_copy, .holders = holders};

	if (needs_inspection(inspector, raw_state))
		inspect(&sweep, raw_state);
	describe(&sweep, raw_state, state);
}

void resolve_sweep(const struct inspector *inspector, const struct raw_events *raw)
{
	g_autofree uint8_t *stack = g_malloc(BLOCKED_STACK_BYTES);
	g_autofree struct runtime_copy *runtime_copy = g_new(struct runtime_copy, 1);
	g_autoptr(GHashTable) holders = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct sweep sweep = {inspector, stack, runtime_copy, .holders = holders};
	bool wants_all = has_lock_waiter(raw);

	list_threads(inspector, raw);
	for_each_element(const struct raw_thread_state, raw_state, raw->raw_states)
		if ((is_worth_inspecting(inspector, raw_state, wants_all) ||
		     needs_request_check(&sweep, raw_state)) &&
		    (raw_state->cause.address || sweep.other_inspections++ < MAX_OTHER_INSPECTIONS))
			inspect(&sweep, raw_state);
	for_each_element(const struct raw_thread_state, raw_state, raw->raw_states) {
		describe(&sweep, raw_state, array_add(inspector->image->resolved->thread_states));
		ask_name(inspector->image, raw_state->who.serial,
			 &(struct thread_view){.regs = &raw_state->regs});
	}
	complete_holders(&sweep, raw);
	inspector->image->native.ops->add_blame(inspector->image->native.state,
						inspector->image->resolved->blames);
}
