#include "resolve/unanswered.h"

#include "model/frame_rules.h"
#include "runtime/native/syscalls.h"

/* The kernel dates a request in jiffies, and a handler may work a little before it blocks. */
static const double MAX_EARLIER_SECONDS = 0.05, MAX_LATER_SECONDS = 1;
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

static bool followed_request(const struct thread_state *state,
			     const struct raw_unanswered *requests, uint64_t now)
{
	for (unsigned int i = 0; i < MIN(requests->count, MAX_DATED_REQUESTS); i++) {
		double delay = seconds_from_ns(now - requests->came_at[i]) - state->age_seconds;

		if (delay >= -MAX_EARLIER_SECONDS && delay <= MAX_LATER_SECONDS)
			return true;
	}
	return false;
}

/* Where more threads wait than clients do, they are a thread pool that waits for work. */
static bool is_pool_at_rest(const GPtrArray *candidates, const struct stack *stack,
			    unsigned int clients)
{
	unsigned int alike = 0;

	for_each_pointer(const struct swept_thread, other, candidates)
		alike += stack_equal(other->state->of.stack, stack);
	return alike > clients;
}

static void list(const struct survey *survey, const struct swept_thread *thread)
{
	GArray *waits = survey->image->facts.lasting_waits;
	struct thread_activity wait = thread_activity_of(thread->state);
	enum work_kind work = stack_request_state(wait.stack).state;

	/* A library's own thread, such as one that times requests, serves nobody. */
	if (work == WORK_IDLE || work == WORK_SERVICE || !has_own_frame(wait.stack) ||
	    find_activity(waits, wait.thread))
		return;
	find_peer(survey, thread, &wait);
	wait.keeps_client = true;
	if (wait.frame_activity == FRAME_ACTIVITY_IDLE)
		wait.frame_activity = FRAME_ACTIVITY_QUEUE;
	/* It may be waiting for the rest of the request, or for the next of a stream. */
	if (!wait.object || !wait.object->is_client)
		activities_add(waits, &wait);
	g_free(wait.peer);
}

static void list_for(const struct survey *survey, const struct raw_unanswered *requests)
{
	g_autoptr(GPtrArray) candidates = g_ptr_array_new();
	uint64_t now = survey->raw->sweep_time;
	bool has_match = false;

	for_each_element(struct swept_thread, thread, survey->threads) {
		if (!may_keep_client(thread) || candidates->len >= MAX_CANDIDATES)
			continue;
		g_ptr_array_add(candidates, thread);
		has_match |= followed_request(thread->state, requests, now);
	}
	if (!has_match)
		return;
	for_each_pointer(const struct swept_thread, thread, candidates)
		find_stack(survey, thread);
	for_each_pointer(const struct swept_thread, thread, candidates)
		if (followed_request(thread->state, requests, now) &&
		    !is_pool_at_rest(candidates, thread->state->of.stack, requests->count))
			list(survey, thread);
}

void list_unanswering_threads(const struct survey *survey)
{
	for_each_element(const struct listener_event, event, survey->raw->listeners)
		if (event->unanswered.count)
			list_for(survey, &event->unanswered);
}
