#include "resolve/owed_answers.h"

#include "model/frame_rules.h"

/* The kernel dates a request, and an answer, in jiffies. */
static const double PRECISION_SECONDS = 0.05;
/* For a handler to reach the wait in which it hangs. */
static const double MAX_HANDLER_SECONDS = 10;
/* Between two tries. */
static const double MAX_RETRY_SLEEP_SECONDS = 2;
/* As long as the daemon's window, which has a loop's absences after its streams have closed. */
#define STREAM_MEMORY_NS 20000000000ULL
#define MAX_SLEEPERS 16

struct raw_unanswered latest_unanswered(const struct raw_events *raw)
{
	struct raw_unanswered latest = {0};

	for_each_element(const struct listener_event, event, raw->listeners)
		if (event->unanswered.count || event->unanswered.streams ||
		    event->unanswered.neglected)
			latest = event->unanswered;
	return latest;
}

static double seconds_since(uint64_t time, uint64_t now)
{
	return seconds_from_ns(now - MIN(time, now));
}

bool came_before(const struct raw_unanswered *requests, uint64_t now, double age_seconds,
		 double most_seconds)
{
	for (unsigned int i = 0; i < MIN(requests->count, MAX_DATED_REQUESTS); i++) {
		double delay = seconds_since(requests->came_at[i], now) - age_seconds;

		if (delay >= -PRECISION_SECONDS && delay <= most_seconds)
			return true;
	}
	return false;
}

static void date_requests(struct unanswered_facts *facts, const struct raw_unanswered *requests,
			  uint64_t now)
{
	for (unsigned int i = 0; i < MAX_DATED_REQUESTS; i++) {
		double seconds = seconds_since(requests->came_at[i], now);

		if (!(requests->awaiting & 1U << i))
			continue;
		facts->oldest_seconds = MAX(facts->oldest_seconds, seconds);

		/* Under load, a client asks again as soon as it has an answer. */
		double margin =
			requests->surely_asked & 1U << i ? -PRECISION_SECONDS : PRECISION_SECONDS;

		if (seconds + margin > seconds_since(requests->answered_at, now))
			continue;
		facts->since_last_answer++;
		facts->silent_seconds =
			MAX(facts->silent_seconds,
			    MIN(seconds, seconds_since(requests->answered_at, now)));
	}
}

/* A main thread, and a library's, sleep that way in any program. */
static bool may_be_retrying(const struct survey *survey, const struct swept_thread *thread)
{
	const struct thread_state *state = thread->state;

	if (!state->is_waiting || state->activity != ACTIVITY_SLEEPING || !state->timed ||
	    state->age_seconds > MAX_RETRY_SLEEP_SECONDS)
		return false;
	find_stack(survey, thread);

	enum work_kind work = stack_request_state(state->of.stack).state;

	return work != WORK_IDLE && work != WORK_SERVICE && has_own_frame(state->of.stack) &&
	       !is_main_thread(survey, thread);
}

/* NULL if there is none. */
static GArray *find_sleepers(const struct survey *survey)
{
	GArray *sleepers = NULL;

	for_each_element(const struct swept_thread, thread, survey->threads) {
		if ((sleepers && sleepers->len == MAX_SLEEPERS) || !may_be_retrying(survey, thread))
			continue;

		const struct thread_activity sleep = thread_activity_of(thread->state);

		sleepers = sleepers ?: activities_new();
		activities_add(sleepers, &sleep);
	}
	return sleepers;
}

void note_owed_answers(struct owed_answers *owed, const struct survey *survey)
{
	struct process_facts *facts = &survey->image->facts;
	const struct raw_unanswered requests = latest_unanswered(survey->raw);
	uint64_t now = survey->raw->sweep_time;
	g_autoptr(GArray) earlier_sleepers = facts->unanswered.sleepers;

	for_each_element(struct thread_activity, wait, facts->lasting_waits)
		wait->may_be_stream =
			is_client_request(wait->stack) &&
			!came_before(&requests, now, wait->age_seconds, MAX_HANDLER_SECONDS);
	owed->has_answered |= requests.answered_at != 0;
	if (requests.streams)
		owed->streamed_at = now;
	facts->unanswered = (struct unanswered_facts){
		.only_receives = owed->streamed_at && now < owed->streamed_at + STREAM_MEMORY_NS &&
				 !owed->has_answered && !requests.awaiting};
	if (!survey->raw->wants_detail)
		return;
	date_requests(&facts->unanswered, &requests, now);
	/* A sweep may find each of them in a try. */
	if (facts->unanswered.oldest_seconds > MAX_RETRY_SLEEP_SECONDS + 1)
		facts->unanswered.sleepers =
			find_sleepers(survey) ?: g_steal_pointer(&earlier_sleepers);
}
