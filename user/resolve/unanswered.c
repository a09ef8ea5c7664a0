#include "resolve/unanswered.h"

#include <math.h>

#include "model/frame_rules.h"
#include "resolve/owed_answers.h"
#include "runtime/native/syscalls.h"

/* A handler may work a little before it blocks. */
static const double MAX_LATER_SECONDS = 1;
/* Each needs its stack. */
#define MAX_CANDIDATES 1024

/* A long poll gives up by itself, and an event loop parks it without a thread. */
static bool may_keep_client(const struct swept_thread *thread)
{
	const struct thread_state *state = thread->state;
	const struct wait_cause *cause = thread->raw_state ? &thread->raw_state->cause : NULL;

	return cause && state->is_waiting && state->age_seconds >= LASTING_WAIT_SECONDS &&
	       !state->of.lock && !state->timed && !(cause->flags & CAUSE_TIMED) &&
	       cause->class != CAUSE_STOPPED && !polls_or_accepts(cause);
}

static uint64_t key_of(const struct swept_thread *thread)
{
	return thread->state->of.stack ? thread->state->of.stack->hash : 0;
}

/* A library's own thread, such as one that times requests, serves nobody. */
static bool may_serve(const struct stack *stack)
{
	enum work_kind work = stack_request_state(stack).state;

	return work != WORK_IDLE && work != WORK_SERVICE && has_own_frame(stack);
}

/* Where more threads wait than clients do, they are a thread pool that waits for work. */
static GPtrArray *possible_servers(const struct survey *survey, const GPtrArray *candidates,
				   uint64_t clients)
{
	g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
	GPtrArray *servers = g_ptr_array_new();

	for_each_pointer(const struct swept_thread, thread, candidates) {
		find_stack(survey, thread);
		count_up(counts, key_of(thread), 1);
	}
	for_each_pointer(struct swept_thread, thread, candidates)
		if (count_up(counts, key_of(thread), 0) <= clients &&
		    may_serve(thread->state->of.stack))
			g_ptr_array_add(servers, thread);
	return servers;
}

static void list(const struct survey *survey, const struct swept_thread *thread,
		 double most_seconds)
{
	GArray *waits = survey->image->facts.lasting_waits;
	struct thread_activity wait = thread_activity_of(thread->state);

	if (find_activity(waits, wait.thread))
		return;
	find_peer(survey, thread, &wait);
	wait.keeps_client = true;
	wait.age_seconds = MIN(wait.age_seconds, most_seconds);
	if (wait.frame_activity == FRAME_ACTIVITY_IDLE)
		wait.frame_activity = FRAME_ACTIVITY_QUEUE;
	/* It may be waiting for the rest of the request, or for the next of a stream. */
	if (!wait.object || !wait.object->is_client)
		activities_add(waits, &wait);
	g_free(wait.peer);
}

static bool followed_request(const struct survey *survey, const struct swept_thread *thread,
			     const struct raw_unanswered *requests)
{
	return came_before(requests, survey->raw->sweep_time, thread->state->age_seconds,
			   MAX_LATER_SECONDS);
}

static void list_for_tcp(const struct survey *survey, const GPtrArray *candidates,
			 const struct raw_unanswered *requests)
{
	bool has_match = false;

	for_each_pointer(const struct swept_thread, thread, candidates)
		has_match |= followed_request(survey, thread, requests);
	if (!has_match)
		return;

	g_autoptr(GPtrArray) servers = possible_servers(survey, candidates, requests->count);

	for_each_pointer(const struct swept_thread, thread, servers)
		if (followed_request(survey, thread, requests))
			list(survey, thread, INFINITY);
}

/* Returns for how long the oldest has been neglected. */
static double follow_neglected(struct neglected_connections *known,
			       const struct raw_unanswered *requests, uint64_t now)
{
	struct neglected_connections found = {.count =
						      MIN(requests->neglected, MAX_DATED_REQUESTS)};
	uint64_t oldest = now;

	for (unsigned int i = 0; i < found.count; i++) {
		found.inodes[i] = requests->neglected_inodes[i];
		found.since[i] = now;
		for (unsigned int j = 0; j < known->count; j++)
			if (known->inodes[j] == found.inodes[i])
				found.since[i] = known->since[j];
		oldest = MIN(oldest, found.since[i]);
	}
	*known = found;
	return seconds_from_ns(now - oldest);
}

/* The request has no date. But housekeeping threads blocked first, as the program started. */
static void list_for_unix(const struct survey *survey, const GPtrArray *candidates,
			  uint64_t clients, double seconds)
{
	g_autoptr(GPtrArray) servers = possible_servers(survey, candidates, clients);
	const struct swept_thread *last = NULL;

	for_each_pointer(const struct swept_thread, thread, servers)
		if (thread->state->age_seconds >= seconds - MAX_LATER_SECONDS &&
		    !(thread->state->activity == ACTIVITY_JOINING &&
		      is_main_thread(survey, thread)) &&
		    (!last || thread->state->age_seconds < last->state->age_seconds))
			last = thread;
	for_each_pointer(const struct swept_thread, thread, servers)
		if (last && key_of(thread) == key_of(last))
			list(survey, thread, seconds);
}

void list_unanswering_threads(struct neglected_connections *neglected, const struct survey *survey)
{
	const struct raw_unanswered requests = latest_unanswered(survey->raw);
	double seconds = follow_neglected(neglected, &requests, survey->raw->sweep_time);

	if (!survey->raw->wants_detail || (!requests.count && seconds < LASTING_WAIT_SECONDS))
		return;

	g_autoptr(GPtrArray) candidates = g_ptr_array_new();

	for_each_element(struct swept_thread, thread, survey->threads)
		if (may_keep_client(thread) && candidates->len < MAX_CANDIDATES)
			g_ptr_array_add(candidates, thread);
	list_for_tcp(survey, candidates, &requests);
	if (seconds >= LASTING_WAIT_SECONDS)
		list_for_unix(survey, candidates, requests.neglected, seconds);
}
