#include "resolve/idle_hangs.h"

#include <sys/syscall.h>

#include "model/frame_rules.h"
#include "runtime/native/syscalls.h"

/* Above these, the process is getting something done. curl wakes five times a second to wait on. */
static const double MAX_QUIET_CPU_SHARE = 0.02, MAX_QUIET_WAKE_UPS_PER_SECOND = 6;
/* One for each of a thousand threads would say no more. */
#define MAX_LISTED 64
/* A count of wake-ups over less time is chance. */
#define MIN_PACE_NS 500000000ULL

static bool has_lasted(uint64_t since, const struct raw_events *raw)
{
	return since && seconds_from_ns(raw->sweep_time - since) >= LASTING_WAIT_SECONDS;
}

static void note_since(uint64_t *since, bool holds, const struct raw_events *raw)
{
	*since = holds ? *since ?: raw->sweep_time : 0;
}

/* A join waits on a shared futex, but only a thread of its own process ends it. */
static bool awaits_fellow_thread(const struct swept_thread *thread)
{
	const struct wait_cause *cause = thread->raw_state ? &thread->raw_state->cause : NULL;

	return cause && thread->raw_state->phase == PHASE_BLOCKED && cause->syscall == SYS_futex &&
	       !thread->state->of.lock && !(cause->flags & CAUSE_TIMED) &&
	       (!(cause->flags & CAUSE_SHARED) || thread->state->activity == ACTIVITY_JOINING);
}

/* A runtime may also sleep in a poll, of one descriptor. */
static bool awaits_descriptors(const struct swept_thread *thread)
{
	return thread->raw_state && thread->raw_state->phase == PHASE_BLOCKED &&
	       !thread->state->of.lock && polls_or_accepts(&thread->raw_state->cause) &&
	       (thread->state->activity == ACTIVITY_IO ||
		!(thread->raw_state->cause.flags & CAUSE_ONE_CONNECTION));
}

static void list(const struct survey *survey, const struct swept_thread *thread,
		 struct thread_activity model)
{
	const GArray *listed = survey->image->facts.lasting_waits;

	if (listed->len >= MAX_LISTED || find_activity(listed, thread->state->of.thread))
		return;
	find_stack(survey, thread);
	model.thread = thread->state->of.thread;
	model.stack = thread->state->of.stack;
	activities_add(survey->image->facts.lasting_waits, &model);
}

/* Its first thread's wake-ups count too, since an event loop may need next to no CPU. */
static void note_quiet(struct idle_hangs *hangs, const struct survey *survey)
{
	const struct raw_events *raw = survey->raw;
	uint64_t running_ns = 0, blocks = 0, ns = raw->sweep_time - hangs->counted_at;

	if (ns < MIN_PACE_NS)
		return;
	for_each_element(const struct raw_thread_state, raw_state, raw->raw_states) {
		running_ns += raw_state->times.running_ns;
		blocks += (pid_t)raw_state->who.tid == survey->image->pid ? raw_state->blocks : 0;
	}
	note_since(&hangs->quiet_since,
		   !hangs->counted_at ||
			   ((double)(running_ns - hangs->running_ns) <
				    MAX_QUIET_CPU_SHARE * (double)ns &&
			    (double)(blocks - hangs->blocks) <=
				    MAX_QUIET_WAKE_UPS_PER_SECOND * seconds_from_ns(ns) + 1),
		   raw);
	hangs->counted_at = raw->sweep_time;
	hangs->running_ns = running_ns;
	hangs->blocks = blocks;
}

/* As a handler is. A framework does not call the program in order to have its thread kept. */
static bool is_called_by_library(const struct stack *stack)
{
	bool is_in_program = false, is_called = false;

	for (size_t i = 0; i < stack->depth; i++) {
		is_called |= is_in_program && stack->frames[i]->role == FRAME_LIBRARY;
		is_in_program |= stack->frames[i]->role == FRAME_OWN;
	}
	return is_called;
}

struct threads {
	bool can_be_woken;
	struct swept_thread poller;	 /* its first thread, if that waits for descriptors */
	struct swept_thread main_future; /* or for a future */
};

static struct threads survey_threads(const struct survey *survey)
{
	struct threads threads = {0};

	for_each_element(const struct swept_thread, thread, survey->threads) {
		const struct thread_state *state = thread->state;

		threads.can_be_woken |= !awaits_fellow_thread(thread);
		if (is_first_thread(survey, thread) && awaits_descriptors(thread))
			threads.poller = *thread;
		if (!survey->image->managed.ops || !state->is_waiting || state->kind != WAIT_IDLE ||
		    state->of.lock)
			continue;

		const struct thread_activity wait = thread_activity_of(state);
		bool is_main = is_main_thread(survey, thread);

		if (wait.frame_activity == FRAME_ACTIVITY_FUTURE && is_main)
			threads.main_future = *thread;
		else if (is_remote_call(wait.frame_activity) ||
			 (wait.frame_activity == FRAME_ACTIVITY_FUTURE && !is_main &&
			  is_called_by_library(wait.stack)))
			list(survey, thread, wait);
	}
	return threads;
}

/* With no listener it serves nobody, so what its main thread waits for is no client. */
static void list_client(struct idle_hangs *hangs, const struct survey *survey,
			const struct threads *threads, const struct own_sockets *sockets)
{
	const struct raw_events *raw = survey->raw;

	if (hangs->serves || !has_lasted(hangs->quiet_since, raw))
		return;
	if (threads->main_future.state)
		list(survey, &threads->main_future, thread_activity_of(threads->main_future.state));
	if (!sockets->outbound || !has_lasted(hangs->polling_since, raw) ||
	    is_server(survey->inspector->requests))
		return;
	find_stack(survey, &threads->poller);
	if (stack_request_state(threads->poller.state->of.stack).state == WORK_IDLE)
		return;

	g_autofree char *peer = socket_peer(survey->image->sockets, sockets->outbound);
	uint64_t since = MAX(hangs->quiet_since, hangs->polling_since);

	list(survey, &threads->poller,
	     (struct thread_activity){.frame_activity = FRAME_ACTIVITY_SOCKET,
				      peer,
				      seconds_from_ns(raw->sweep_time - since)});
}

/* Telling what sockets are for is dear, so only a profile does, and only where it could matter. */
static void look_at_sockets(struct idle_hangs *hangs, const struct survey *survey,
			    const struct threads *threads)
{
	const struct raw_events *raw = survey->raw;
	bool may_be_client = !hangs->serves && hangs->quiet_since &&
			     (threads->poller.state || threads->main_future.state);

	if (!raw->wants_detail || !may_be_client)
		return;

	struct own_sockets sockets = own_sockets(survey->image->sockets);

	hangs->serves |= sockets.serves;
	list_client(hangs, survey, threads, &sockets);
	g_free(sockets.outbound);
}

void list_idle_hangs(struct idle_hangs *hangs, const struct survey *survey)
{
	const struct raw_events *raw = survey->raw;
	const struct threads threads = survey_threads(survey);

	note_quiet(hangs, survey);
	note_since(&hangs->polling_since, threads.poller.state, raw);
	look_at_sockets(hangs, survey, &threads);
	if (threads.can_be_woken)
		return;
	for_each_element(const struct swept_thread, thread, survey->threads)
		list(survey, thread, thread_activity_of(thread->state));
}
