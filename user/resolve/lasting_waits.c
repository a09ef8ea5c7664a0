#include "resolve/lasting_waits.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "model/lock_site.h"
#include "resolve/inputs.h"
#include "resolve/wait_history.h"
#include "resolve/wait_objects.h"
#include "runtime/native/syscalls.h"

/* Telling what a socket is for is dear. So the daemon looks only at old waits, and seldom. */
static const double MIN_UNASKED_SECONDS = 4;
#define UNASKED_GAP_NS 3000000000ULL
#define MAX_LOOKS_PER_SWEEP 1024
#define MAX_LISTED 1024
/* Fewer may be chance. */
#define MIN_TIMEOUTS 3
/* For a producer to make its next item. */
static const double MAX_REFILL_SECONDS = 2;
/* A sweep may find a consumer between two of its sleeps. */
#define CONSUMER_MEMORY_NS 5000000000ULL

enum wait_use {
	USE_WORK,   /* it is how the thread waits for work */
	USE_INPUT,  /* probably so, if the process shows any other sign of life */
	USE_RESULT, /* something should end it */
};

struct lasting_wait {
	uint64_t wait_start;
	enum wait_use use;
	struct thread_activity activity; /* it owns what that points to */
	uint64_t place;
};

struct lasting_waits {
	GHashTable *by_thread;
	struct wait_history *history;
	uint64_t examined_at; /* when the latest of them was added */
	uint64_t consumer_seen_at;
};

struct look {
	const struct survey *survey;
	struct wait_history *history;
	GHashTable *before, *now;
	double min_seconds; /* of a wait that is examined now */
	unsigned int count;
};

static void lasting_wait_free(void *wait)
{
	thread_activity_clear(&((struct lasting_wait *)wait)->activity);
	g_free(wait);
}

static GHashTable *table_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, lasting_wait_free);
}

struct lasting_waits *lasting_waits_new(void)
{
	return g_memdup2(&(struct lasting_waits){table_new(), .history = wait_history_new()},
			 sizeof(struct lasting_waits));
}

void lasting_waits_free(struct lasting_waits *waits)
{
	g_hash_table_unref(waits->by_thread);
	wait_history_free(waits->history);
	g_free(waits);
}

/* The process state follows the waits for locks and pools. The GVL and a CPU come in the end. */
static bool may_be_hang(const struct swept_thread *thread)
{
	const struct thread_state *state = thread->state;

	if (!state->is_waiting || state->of.lock || state->kind == WAIT_CPU ||
	    state->activity == ACTIVITY_STOPPED || state->task.is_idle)
		return false;
	return state->kind != WAIT_IDLE || state->task.is_summed ||
	       state->activity == ACTIVITY_IO || state->activity == ACTIVITY_WAITING_FOR_ROOM ||
	       (thread->raw_state && thread->raw_state->is_uninterruptible);
}

/* A side thread polls its parent's pipe in order to notice that the parent has died. */
static enum wait_use use_of_pipe(const struct process_image *image,
				 const struct swept_thread *thread, int descriptor,
				 const char *name)
{
	bool is_side_poll = thread->raw_state && thread->state->kind == WAIT_IDLE &&
			    (pid_t)thread->raw_state->who.tid != image->pid;
	bool is_own = has_other_end(image->context.process, descriptor, name);

	/*
	 * An event loop's wake-up pipe, of which select() shows only the highest descriptor. Or a
	 * master's sleep, which its signal handlers cut short.
	 */
	if (is_own && thread->raw_state && polls_or_accepts(&thread->raw_state->cause) &&
	    (!polled_descriptors(thread->raw_state) ||
	     timeout_of(image->context.process, thread->raw_state) > 0))
		return USE_WORK;
	return descriptor == STDIN_FILENO || is_side_poll || is_own ? USE_INPUT : USE_RESULT;
}

static enum wait_use use_of_input(const struct process_image *image,
				  const struct swept_thread *thread, int descriptor,
				  const char *name)
{
	if (g_str_has_prefix(name, "pipe:"))
		return use_of_pipe(image, thread, descriptor, name);
	/* Terminals, input devices, eventfds, timers and their like only ever bring news. */
	if (g_str_has_prefix(name, "/dev/") || g_str_has_prefix(name, "anon_inode:"))
		return USE_WORK;
	if (!g_str_has_prefix(name, "socket:"))
		return thread->state->kind == WAIT_IDLE ? USE_INPUT : USE_RESULT;
	switch (socket_role(image->sockets, name)) {
	case SOCKET_OUTBOUND:
		return USE_RESULT;
	case SOCKET_LOCAL:
		return use_of_pipe(image, thread, descriptor, name);
	case SOCKET_ACCEPTED:
		return USE_INPUT;
	default:
		return USE_WORK;
	}
}

/* A pool's followers were there before its leader. Those behind a hang come after the holder. */
static bool has_older_follower(const struct survey *survey, const struct thread_state *leader)
{
	for_each_element(const struct swept_thread, other, survey->threads)
		if (other->state->of.lock &&
		    other->state->wait_start + BRIEF_NS < leader->wait_start &&
		    stack_shares_lock_site(other->state->of.stack, leader->of.stack))
			return true;
	return false;
}

/* Its followers count as idle either way, so this is all that stands against an all-clear. */
static enum wait_use use_of_leaders_read(const struct survey *survey,
					 const struct swept_thread *thread)
{
	struct process_image *image = survey->image;
	const struct process *process = image->context.process;
	const struct io_counts *io = &thread->raw_state->io;

	switch (purpose_of_read(process, image->sockets, &image->seen_sources, thread->raw_state)) {
	case READ_JOB:
		return USE_WORK;
	case READ_LIKELY_JOB:
		return (io->are_known && !io->bytes_read) ||
				       has_older_follower(survey, thread->state)
			       ? USE_WORK
			       : USE_RESULT;
	default:
		return USE_RESULT;
	}
}

static struct lasting_wait examine(const struct survey *survey, const struct swept_thread *thread)
{
	const struct process *process = survey->image->context.process;
	const struct thread_state *state = thread->state;

	find_stack(survey, thread);

	enum work_kind request = stack_request_state(state->of.stack).state;
	struct lasting_wait wait = {state->wait_start, USE_RESULT,
				    .activity = thread_activity_of(state)};
	bool is_uninterruptible = thread->raw_state && thread->raw_state->is_uninterruptible;
	bool is_io = state->kind == WAIT_IO || state->activity == ACTIVITY_IO;
	int descriptor = state->task.has_descriptor ? state->task.descriptor
			 : thread->raw_state && is_io
				 ? awaited_descriptor(process, thread->raw_state)
				 : -1;
	bool is_output = thread->raw_state
				 ? descriptor >= 0 && awaits_output(process, thread->raw_state)
				 : state->task.is_output;
	g_autofree char *name = descriptor < 0 ? NULL : descriptor_name(process, descriptor);
	/* A runtime may call an event loop's select I/O. idle_hangs.c looks for a client's. */
	bool is_event_loop = !name && state->kind == WAIT_IO && request == WORK_NONE &&
			     wait.activity.frame_activity == FRAME_ACTIVITY_IO &&
			     thread->raw_state && polls_or_accepts(&thread->raw_state->cause);
	/* A task that sends to a slow client keeps no worker from others. */
	bool feeds_client = name && request == WORK_REQUEST && is_output && state->task.is_summed &&
			    socket_role(survey->image->sockets, name) == SOCKET_ACCEPTED;

	if (is_uninterruptible)
		wait.use = USE_RESULT;
	else if (!may_be_hang(thread) || request == WORK_IDLE || request == WORK_SERVICE ||
		 is_event_loop || feeds_client)
		wait.use = USE_WORK;
	else if (state->reads_input && thread->raw_state)
		wait.use = use_of_leaders_read(survey, thread);
	else if (!name && is_io && state->kind == WAIT_IDLE && !state->task.is_summed)
		wait.use = USE_INPUT;
	else if (name && request != WORK_REQUEST && !is_output)
		wait.use = use_of_input(survey->image, thread, descriptor, name);
	if (wait.use != USE_WORK)
		find_peer(survey, thread, &wait.activity);
	wait.activity.has_timeout |=
		thread->raw_state && thread->raw_state->cause.flags & CAUSE_TIMED;
	stack_ref(wait.activity.stack);
	wait_object_ref(wait.activity.object);
	return wait;
}

/* A thread that waits for work may well do so with a timeout. */
static bool keeps_timing_out(const struct look *look, const struct lasting_wait *wait)
{
	const struct wait_object *object = wait->activity.object;
	const struct place_history history = wait_history_at(look->history, wait->place);

	return wait->use == USE_RESULT && object && !object->is_client &&
	       history.timeouts >= MIN_TIMEOUTS &&
	       (object->is_output || history.reconnects ||
		stack_request_state(wait->activity.stack).state >= WORK_TASK);
}

/* Each wait is examined once. NULL if its turn has not come. */
static struct lasting_wait *follow(struct look *look, const struct swept_thread *thread)
{
	void *id = NUMBER_KEY(thread->state->of.thread);
	struct lasting_wait *wait = g_hash_table_lookup(look->before, id);
	bool is_candidate = may_be_hang(thread);
	uint64_t place =
		is_candidate ? wait_history_follow(look->history, look->survey, thread) : 0;
	bool is_due = is_candidate &&
		      (thread->state->age_seconds >= look->min_seconds ||
		       (wait_history_at(look->history, place).timeouts >= MIN_TIMEOUTS - 1 &&
			!(wait && wait->place == place && wait->activity.object)));
	bool is_same = wait && is_candidate && wait->wait_start == thread->state->wait_start;

	if (is_same || (wait && ((wait->place == place && wait->activity.object) || !is_due) &&
			wait_history_at(look->history, wait->place).timeouts >= MIN_TIMEOUTS - 1)) {
		g_hash_table_steal(look->before, id);
	} else if (is_due && look->count++ < MAX_LOOKS_PER_SWEEP) {
		wait = g_new(struct lasting_wait, 1);
		*wait = examine(look->survey, thread);
		wait->place = wait_history_follow(look->history, look->survey, thread);
	} else {
		return NULL;
	}
	g_hash_table_insert(look->now, id, wait);
	return wait;
}

static bool shows_life(const struct thread_state *state)
{
	return !state->is_waiting || state->age_seconds < LASTING_WAIT_SECONDS ||
	       thread_waits_for_work(state);
}

static void list_wait(GArray *listed, const struct look *look, const struct thread_state *state,
		      const struct lasting_wait *wait)
{
	struct place_history history = wait_history_at(look->history, wait->place);
	struct thread_activity activity = wait->activity;
	bool is_open = state->is_waiting && state->wait_start == wait->wait_start;

	activity.usual_seconds = history.usual_seconds;
	activity.count = state->task.count;
	activity.is_piling_up = state->task.is_piling_up;
	activity.has_busy_consumer = state->task.has_busy_consumer;
	if (keeps_timing_out(look, wait)) {
		activity.timeouts = history.timeouts;
		activity.reconnects = history.reconnects;
		activity.age_seconds = history.timeout_seconds;
	} else if (is_open && state->age_seconds >= LASTING_WAIT_SECONDS) {
		/* It may have gained its lines since. */
		activity.stack = state->of.stack ?: activity.stack;
		activity.age_seconds = state->age_seconds;
	} else {
		return;
	}
	if (listed->len < MAX_LISTED)
		activities_add(listed, &activity);
}

/*
 * Taking a job lets one producer in, which then blocks again. So a job's waits begin no earlier
 * than that one, and its short sleeps look like a timer's. A main thread sleeps once it has started
 * the others.
 */
static bool may_be_consuming(const struct survey *survey, const struct swept_thread *thread,
			     double moved_seconds)
{
	const struct thread_state *state = thread->state;
	bool sleeps = state->activity == ACTIVITY_SLEEPING && state->timed;

	if (!state->is_waiting || state->age_seconds > moved_seconds + MAX_REFILL_SECONDS ||
	    (!sleeps && state->activity != ACTIVITY_JOINING))
		return false;
	find_stack(survey, thread);

	const struct wait_object *object = wait_object_of(survey->image, state, thread->raw_state);

	return (sleeps || (object && object->kind == OBJECT_CHILD)) &&
	       !is_main_thread(survey, thread) && has_own_frame(state->of.stack);
}

static void note_busy_consumers(const struct survey *survey, GArray *waits, uint64_t *seen_at)
{
	double moved_seconds = INFINITY;
	bool has_consumer = false;

	for_each_element(const struct thread_activity, wait, waits)
		if (awaits_room(wait) && !wait->timeouts)
			moved_seconds = MIN(moved_seconds, wait->age_seconds);
	if (isinf(moved_seconds))
		return;
	for_each_element(const struct swept_thread, thread, survey->threads)
		has_consumer = has_consumer || may_be_consuming(survey, thread, moved_seconds);
	*seen_at = has_consumer ? survey->raw->sweep_time : *seen_at;
	for_each_element(struct thread_activity, wait, waits)
		wait->has_busy_consumer |= awaits_room(wait) && *seen_at &&
					   survey->raw->sweep_time < *seen_at + CONSUMER_MEMORY_NS;
}

void list_lasting_waits(struct lasting_waits *waits, const struct survey *survey)
{
	const struct raw_events *raw = survey->raw;
	struct process_facts *facts = &survey->image->facts;
	g_autoptr(GHashTable) before = waits->by_thread;
	g_autoptr(GArray) inputs = activities_new();
	GArray *listed = activities_new();
	struct look look = {survey, waits->history, before, table_new(),
			    .min_seconds = raw->wants_detail ? LASTING_WAIT_SECONDS
					   : raw->sweep_time >= waits->examined_at + UNASKED_GAP_NS
						   ? MIN_UNASKED_SECONDS
						   : INFINITY};
	bool has_life = false;

	waits->by_thread = look.now;
	wait_history_note_ends(waits->history, survey);
	for_each_element(const struct swept_thread, thread, survey->threads) {
		const struct lasting_wait *wait = follow(&look, thread);

		has_life |= shows_life(thread->state) || (wait && wait->use == USE_WORK);
		if (wait && wait->use != USE_WORK)
			list_wait(wait->use == USE_RESULT ? listed : inputs, &look, thread->state,
				  wait);
	}
	for_each_element(const struct thread_activity, input, inputs)
		if (!has_life)
			activities_add(listed, input);
	note_busy_consumers(survey, listed, &waits->consumer_seen_at);
	if (look.count)
		waits->examined_at = raw->sweep_time;
	g_clear_pointer(&facts->lasting_waits, g_array_unref);
	facts->lasting_waits = listed;
}

void list_all_threads(const struct survey *survey)
{
	struct process_facts *facts = &survey->image->facts;

	g_clear_pointer(&facts->all_threads, g_array_unref);
	facts->all_threads = activities_new();
	for_each_element(const struct swept_thread, thread, survey->threads) {
		if (thread->raw_state)
			look_closer(survey->inspector, thread->raw_state, thread->state);

		if (thread->state->task.is_summed && !thread->state->task.count)
			continue;

		struct thread_activity activity = thread_activity_of(thread->state);

		find_peer(survey, thread, &activity);
		activities_add(facts->all_threads, &activity);
		g_free(activity.peer);
	}
}
