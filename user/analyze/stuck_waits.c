/* docs/reference/thresholds.md has these as a table. */
#include "analyze/stuck_waits.h"

#include <math.h>
#include <string.h>

#include "analyze/advice.h"
#include "model/frame_rules.h"

/* Nothing has moved for this long, where a wait is never for work. */
static const double NO_PROGRESS = 5;
/* One slow request is commoner than several. */
static const double LONE_REQUEST = 10;
/* Jobs may be slow, but one peer seldom leaves several without a byte for this long. */
static const double SILENT_PEER = 10;
#define SILENT_PEER_COMPANY 3
/* The database keeps its locks meanwhile, so others pay for even a healthy wait. */
static const double OPEN_TRANSACTION = 30;
/* Where only time tells a hang from slow jobs. */
static const double SLOW_JOBS = 120, ONE_SLOW_JOB = 600;

/* Of the longest wait that has lately ended at the same place. */
static const double SLOWER_THAN_USUAL = 2;

static const char *const SUBSCRIPTIONS[] = {"subscri", "blpop", "brpop", "xread", "notif"};

static struct stuck_ages ages(double alone, double together, unsigned int company)
{
	return (struct stuck_ages){alone, together, company};
}

static struct stuck_ages never(void)
{
	return ages(INFINITY, INFINITY, 0);
}

bool is_subscribed(const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth && stack->frames[i]->role != FRAME_OWN; i++)
		for (size_t row = 0; row < G_N_ELEMENTS(SUBSCRIPTIONS); row++)
			if (strcasestr(strpbrk(stack->frames[i]->function, "#.") ?: "",
				       SUBSCRIPTIONS[row]) &&
			    !strstr(stack->frames[i]->function, "instrument"))
				return true;
	return false;
}

static bool awaits_peer(const struct thread_activity *wait)
{
	return is_remote_call(wait->frame_activity) ||
	       (wait->object && wait->object->kind == OBJECT_SOCKET && !is_subscribed(wait->stack));
}

bool keeps_work_for_peer(const struct thread_activity *wait)
{
	const struct wait_object *object = wait->object;
	enum work_kind work = stack_request_state(wait->stack).state;

	return wait->peer && object && !object->is_client && !wait->keeps_client &&
	       (work == WORK_REQUEST ? awaits_peer(wait)
				     : work == WORK_TASK && is_remote_call(wait->frame_activity));
}

/* A wait that gives up by itself is no hang. */
static bool awaits_thread(const struct thread_activity *wait)
{
	return !wait->has_timeout && !wait->object &&
	       (wait->frame_activity == FRAME_ACTIVITY_FUTURE ||
		wait->frame_activity == FRAME_ACTIVITY_LATCH ||
		wait->frame_activity == FRAME_ACTIVITY_THREAD);
}

static bool awaits_program(const struct thread_activity *wait)
{
	enum object_kind kind = wait->object ? wait->object->kind : OBJECT_EVENTS;

	return kind == OBJECT_CHILD || kind == OBJECT_FILE || kind == OBJECT_SEMAPHORE;
}

static bool reads_chunks(const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth && stack->frames[i]->role != FRAME_OWN; i++)
		if (strcasestr(stack->frames[i]->function, "chunked"))
			return true;
	return false;
}

/* A stream of events, or a long poll, takes its news from another thread, a pipe or a stream. */
static bool may_await_news(const struct thread_activity *wait)
{
	return awaits_thread(wait) || (wait->object && wait->object->kind == OBJECT_PIPE) ||
	       (awaits_peer(wait) && reads_chunks(wait->stack));
}

/* The kernel wakes a sender only when a third of its buffer is free, which may be megabytes. */
static bool may_be_uploading(const struct thread_activity *wait)
{
	return wait->object->kind == OBJECT_SOCKET && wait->object->name && !wait->timeouts &&
	       g_strcmp0(wait->object->call, "connect");
}

/* Putting into something full, asking for a file lock and sleeping uninterruptibly. */
static struct stuck_ages never_idle(const struct thread_activity *wait, bool may_have_consumer)
{
	const struct wait_object *object = wait->object;

	if (may_be_uploading(wait))
		return ages(SLOW_JOBS, SLOW_JOBS, 1);
	if (object->is_uninterruptible || is_client_request(wait->stack))
		return ages(NO_PROGRESS, NO_PROGRESS, 1);
	if (object->may_guard_accept)
		return ages(INFINITY, NO_PROGRESS, 2);
	/* A lone feeder is always ahead of its consumers, who may sleep or wait for a child. */
	if (awaits_room(wait))
		return ages(SLOW_JOBS, may_have_consumer ? SLOW_JOBS : NO_PROGRESS, 2);
	/* A pipeline's stage goes at its reader's pace, and has one thread that writes. */
	if ((object->kind == OBJECT_PIPE || (object->kind == OBJECT_SOCKET && !object->name)) &&
	    may_have_consumer)
		return ages(ONE_SLOW_JOB, NO_PROGRESS, 2);
	return ages(NO_PROGRESS, NO_PROGRESS, 1);
}

static struct stuck_ages ages_by_wait(const struct thread_activity *wait, bool may_have_consumer)
{
	const struct wait_object *object = wait->object;
	enum work_kind work = stack_request_state(wait->stack).state;

	/* A client may read or write as slowly as it likes, and a long poll is unanswered too. */
	if ((object && object->is_client) || wait->keeps_client)
		return never();
	if (wait->is_piling_up)
		return ages(LONE_REQUEST, NO_PROGRESS, 2);
	if (object && (object->is_uninterruptible || object->kind == OBJECT_FILE_LOCK ||
		       (object->is_output && object->kind != OBJECT_DEVICE)))
		return never_idle(wait, may_have_consumer);
	/* One thread that does so by itself may be a long poll's client. */
	if (wait->reconnects && awaits_peer(wait))
		return ages(work == WORK_REQUEST ? NO_PROGRESS : INFINITY, NO_PROGRESS, 2);
	/* A stream may be silent for any time. A long poll seldom is unanswered for two minutes. */
	if (is_client_request(wait->stack) && may_await_news(wait))
		return wait->may_be_stream ? never() : ages(SLOW_JOBS, SLOW_JOBS, 1);
	if (is_client_request(wait->stack))
		return awaits_peer(wait) || awaits_program(wait)
			       ? ages(LONE_REQUEST, NO_PROGRESS, 2)
			       : never();
	if (reads_chunks(wait->stack))
		return never();
	if ((work == WORK_REQUEST && awaits_peer(wait)) ||
	    (work == WORK_TASK && is_remote_call(wait->frame_activity)))
		return ages(ONE_SLOW_JOB, SILENT_PEER, SILENT_PEER_COMPANY);
	if (work == WORK_REQUEST &&
	    (awaits_thread(wait) ||
	     (wait->frame_activity == FRAME_ACTIVITY_QUEUE && !wait->has_timeout)))
		return ages(INFINITY, SLOW_JOBS, 2);
	return never();
}

const char *transaction_around(const struct process_snapshot *process,
			       const struct thread_activity *wait)
{
	transaction_test *test = advice_for(process->facts.runtime)->transaction_of;

	return test ? test(find_actor(process, wait->thread), wait->stack) : NULL;
}

/* A shell waits for a job that was suspended on purpose, and a tracer stops a thread only briefly.
 */
static bool awaits_stopped_process(const struct process_snapshot *process,
				   const struct thread_activity *wait)
{
	const struct chained_wait *chained =
		find_chained_wait(process->facts.chained_waits, wait->thread);
	const struct chain_step *last = chained ? chain_last_step(chained->chain) : NULL;

	return last && !g_strcmp0(last->state, STOPPED) &&
	       chain_step(chained->chain, 0)->link != LINK_CHILD &&
	       !(wait->object && wait->object->is_client) &&
	       (!last->tid || last->is_session || last->activity.age_seconds >= NO_PROGRESS);
}

struct stuck_ages stuck_ages_of(const struct process_snapshot *process,
				const struct thread_activity *wait, bool may_have_consumer)
{
	const struct runtime_advice *advice = advice_for(process->facts.runtime);
	struct stuck_ages its = ages_by_wait(wait, may_have_consumer);

	if (advice->may_relay_poll && is_remote_call(wait->frame_activity) &&
	    advice->may_relay_poll(wait->stack))
		its = ages(MAX(its.alone, SLOW_JOBS), MAX(its.together, SLOW_JOBS), its.company);
	if (awaits_stopped_process(process, wait))
		return ages(NO_PROGRESS, NO_PROGRESS, 1);
	if (!transaction_around(process, wait))
		return its;
	return ages(MIN(its.alone, OPEN_TRANSACTION), MIN(its.together, OPEN_TRANSACTION),
		    its.company);
}

bool has_outlasted(const struct process_snapshot *process, const struct thread_activity *wait,
		   const struct detect_options *options, double long_waits)
{
	return wait->age_seconds >= MAX(long_waits * options->long_wait_seconds,
					SLOWER_THAN_USUAL * wait->usual_seconds) +
					    process->longest_pause_seconds;
}

bool has_outlasted_slow_jobs(const struct process_snapshot *process,
			     const struct thread_activity *wait,
			     const struct detect_options *options)
{
	return !isinf(stuck_ages_of(process, wait, true).alone) &&
	       has_outlasted(process, wait, options, SLOW_JOBS);
}

bool is_stuck_wait(const struct process_snapshot *process, const struct thread_activity *wait,
		   const struct detect_options *options, unsigned int company)
{
	const struct stuck_ages its = stuck_ages_of(process, wait, true);

	return has_outlasted(process, wait, options,
			     company >= its.company ? its.together : its.alone);
}
