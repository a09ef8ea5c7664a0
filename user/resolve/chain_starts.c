#include "resolve/chain_starts.h"

#include <sys/syscall.h>

#include "model/frame_rules.h"
#include "resolve/awaited.h"
#include "resolve/sliced_waits.h"
#include "resolve/wait_objects.h"
#include "runtime/native/syscalls.h"

/* A victim may give up on a database's lock long before its wait looks like a hang. */
static const double SLOW_QUERY_SECONDS = 0.1, UNASKED_SLOW_QUERY_SECONDS = 0.25;
/* At each sweep. */
#define MAX_STARTS 256

struct chain_starts {
	GArray *picked;
	/* Those that a thread was slow to get an answer on, by name: now, and at the last sweep. */
	GHashTable *slow_sockets, *earlier_slow_sockets;
	GHashTable *slices, *earlier_slices; /* struct slice by thread, likewise */
};

/* What a wait that is made of slices is for. Between two of them, the thread does not show it. */
struct slice {
	uint64_t wait_start;
	struct awaited awaited;
};

struct chain_starts *chain_starts_new(void)
{
	return g_new0(struct chain_starts, 1);
}

void chain_starts_free(struct chain_starts *starts)
{
	g_clear_pointer(&starts->picked, g_array_unref);
	g_clear_pointer(&starts->slow_sockets, g_hash_table_unref);
	g_clear_pointer(&starts->earlier_slow_sockets, g_hash_table_unref);
	g_clear_pointer(&starts->slices, g_hash_table_unref);
	g_clear_pointer(&starts->earlier_slices, g_hash_table_unref);
	g_free(starts);
}

GArray *take_chain_starts(struct chain_starts *starts)
{
	return g_steal_pointer(&starts->picked);
}

enum interest {
	INTEREST_NONE,
	INTEREST_DATABASE,
	INTEREST_ANY,
};

static bool asks_for_file_lock(const struct swept_thread *thread)
{
	const struct raw_thread_state *raw_state = thread->raw_state;

	return raw_state &&
	       (raw_state->cause.syscall == SYS_flock || raw_state->cause.syscall == SYS_fcntl);
}

/* With no frames to show a query, a connection that is slow again and again may be a database's.
 */
static bool keeps_being_slow(struct chain_starts *starts, const struct survey *survey,
			     const struct swept_thread *thread)
{
	const struct process *process = survey->image->context.process;
	int descriptor = awaited_descriptor(process, thread->raw_state);
	char *name = descriptor < 0 ? NULL : socket_name(process, descriptor);

	if (!name)
		return false;
	if (!starts->slow_sockets)
		starts->slow_sockets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_hash_table_add(starts->slow_sockets, name);
	return starts->earlier_slow_sockets &&
	       g_hash_table_contains(starts->earlier_slow_sockets, name);
}

static bool may_be_query(struct chain_starts *starts, const struct survey *survey,
			 const struct swept_thread *thread)
{
	const struct thread_state *state = thread->state;

	if (state->kind != WAIT_IO && state->activity != ACTIVITY_IO)
		return false;
	if (has_managed_frames(survey->image))
		find_stack(survey, thread);
	return stack_request_state(state->of.stack).call == FRAME_ACTIVITY_QUERY ||
	       (survey->raw->wants_detail && !has_managed_frames(survey->image) &&
		state->age_seconds < LASTING_WAIT_SECONDS &&
		keeps_being_slow(starts, survey, thread));
}

static void add_threads(GHashTable *threads, const GArray *activities)
{
	for_each_element(const struct thread_activity, activity, activities)
		g_hash_table_add(threads, NUMBER_KEY(activity->thread));
}

/* Those whose wait would hold up others, whatever it is for. */
static GHashTable *threads_in_demand(const struct survey *survey)
{
	const struct process_facts *facts = &survey->image->facts;
	GHashTable *threads = g_hash_table_new(NULL, NULL);

	for_each_element(const struct swept_thread, thread, survey->threads)
		if (thread->state->holder.status == HOLDER_ALIVE &&
		    thread->state->age_seconds >= LASTING_WAIT_SECONDS)
			g_hash_table_add(threads, NUMBER_KEY(thread->state->holder.thread));
	if (has_waiting_clients(facts->clients))
		add_threads(threads, facts->clients->workers);
	if (facts->event_loops)
		add_threads(threads, facts->event_loops);
	return threads;
}

static enum interest interest_in(struct chain_starts *starts, const struct survey *survey,
				 const struct swept_thread *thread, GHashTable *in_demand)
{
	const struct raw_events *raw = survey->raw;
	const struct thread_state *state = thread->state;
	bool is_shown = raw->wants_detail || raw->has_finding;

	if (retried_lock(thread))
		return INTEREST_ANY;
	if (asks_for_file_lock(thread)) {
		const struct wait_object *lock =
			wait_object_of(survey->image, state, thread->raw_state);

		return lock && !lock->may_guard_accept ? INTEREST_ANY : INTEREST_NONE;
	}

	double slow_seconds = raw->wants_detail ? SLOW_QUERY_SECONDS : UNASKED_SLOW_QUERY_SECONDS;
	const struct postgres_session session = session_of(survey->image);

	/* A backend wakes to look for a deadlock, and at any signal. */
	if (session.state == SESSION_BLOCKED)
		return raw->is_dump || MAX(state->age_seconds, session.state_seconds) >=
					       slow_seconds
			       ? INTEREST_ANY
			       : INTEREST_NONE;
	if (state->age_seconds < slow_seconds)
		return INTEREST_NONE;
	if (state->of.lock)
		return state->holder.status == HOLDER_ELSEWHERE &&
				       state->holder.activity != ACTIVITY_WAITING_FOR_WORK
			       ? INTEREST_ANY
			       : INTEREST_NONE;
	if (state->age_seconds >= LASTING_WAIT_SECONDS && is_shown &&
	    (g_hash_table_contains(in_demand, NUMBER_KEY(state->of.thread)) ||
	     (raw->is_dump && state->kind == WAIT_IDLE && state->activity != ACTIVITY_IO)))
		return INTEREST_ANY;

	const struct thread_activity *lasting =
		find_activity(survey->image->facts.lasting_waits, state->of.thread);
	const struct wait_object *object = lasting ? lasting->object : NULL;

	if (object && object->is_client)
		return INTEREST_NONE;
	/* A writer is never idle, and may be part of a deadlock that nothing else shows. */
	if (lasting && (is_shown || (object && object->is_output)))
		return INTEREST_ANY;
	return (object && object->kind == OBJECT_SOCKET) || may_be_query(starts, survey, thread)
		       ? INTEREST_DATABASE
		       : INTEREST_NONE;
}

static void start_clear(void *start)
{
	chained_wait_clear(&((struct chain_start *)start)->wait);
}

static struct awaited find_awaited(struct chain_starts *starts, const struct survey *survey,
				   const struct swept_thread *thread)
{
	if (!thread->raw_state || !is_in_sliced_wait(thread->state, thread->raw_state))
		return awaited_by(survey->image, thread);

	void *id = NUMBER_KEY(thread->state->of.thread);
	const struct slice *earlier =
		starts->earlier_slices ? g_hash_table_lookup(starts->earlier_slices, id) : NULL;
	struct slice slice = {.wait_start = thread->state->wait_start};

	slice.awaited = earlier && earlier->wait_start == slice.wait_start && earlier->awaited.link
				? earlier->awaited
				: awaited_by(survey->image, thread);
	starts->slices = starts->slices ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_hash_table_insert(starts->slices, id, g_memdup2(&slice, sizeof(slice)));
	return slice.awaited;
}

static void add_start(struct chain_starts *starts, const struct survey *survey,
		      const struct swept_thread *thread, enum interest interest)
{
	const struct thread_state *state = thread->state;
	const struct lock_retries *retries = retried_lock(thread);

	find_stack(survey, thread);

	const struct awaited awaited = find_awaited(starts, survey, thread);
	const struct thread_activity *lasting =
		find_activity(survey->image->facts.lasting_waits, state->of.thread);
	struct chained_wait wait = {thread_activity_of(state), .wait_start = state->wait_start};

	if (!awaited.link || (interest == INTEREST_DATABASE && awaited.link != LINK_SOCKET))
		return;
	if (lasting && !lasting->timeouts)
		wait.wait = *lasting;
	if (awaited.link == LINK_DATABASE_LOCK) {
		wait.wait_start = session_of(survey->image).state_start ?: wait.wait_start;
		/* That of its poll, to which it returns after a signal. */
		wait.wait.kind = wait.wait.kind == WAIT_CPU ? WAIT_IDLE : wait.wait.kind;
	}
	if (retries) {
		wait.wait_start = retries->since;
		wait.wait.age_seconds = seconds_from_ns(thread->raw_state->time - retries->since);
	}
	starts->picked = starts->picked ?: array_new(sizeof(struct chain_start), start_clear);

	struct chain_start *start = array_add(starts->picked);

	*start = (struct chain_start){.pid = survey->image->pid,
				      thread->raw_state ? (pid_t)thread->raw_state->who.tid : 0,
				      awaited,
				      interest == INTEREST_DATABASE};
	chained_wait_copy(&start->wait, &wait);
}

static bool is_in_wait(const struct survey *survey, const struct swept_thread *thread)
{
	if (!thread->raw_state)
		return thread->state->task.has_descriptor;
	return thread->raw_state->phase == PHASE_BLOCKED ||
	       is_in_sliced_wait(thread->state, thread->raw_state) ||
	       session_of(survey->image).state == SESSION_BLOCKED;
}

void pick_chain_starts(struct chain_starts *starts, const struct survey *survey)
{
	g_autoptr(GHashTable) in_demand = threads_in_demand(survey);
	unsigned int count = 0;

	g_clear_pointer(&starts->picked, g_array_unref);
	g_clear_pointer(&starts->earlier_slow_sockets, g_hash_table_unref);
	starts->earlier_slow_sockets = g_steal_pointer(&starts->slow_sockets);
	g_clear_pointer(&starts->earlier_slices, g_hash_table_unref);
	starts->earlier_slices = g_steal_pointer(&starts->slices);
	for_each_element(const struct swept_thread, thread, survey->threads) {
		if (!is_in_wait(survey, thread))
			continue;

		enum interest interest = interest_in(starts, survey, thread, in_demand);

		if (interest)
			add_start(starts, survey, thread, interest);
		count = starts->picked ? starts->picked->len : 0;
		if (count == MAX_STARTS)
			break;
	}
}
