/* Signs that a process is hung, although each of its threads looks idle or busy by itself. */
#include "reader/serving.h"

#include "base/words.h"
#include "process/peers.h"
#include "process/sockets.h"
#include "runtime/native/syscalls.h"

/* Above these, the process is getting something done. curl wakes five times a second to wait on. */
static const double MAX_QUIET_CPU_SHARE = 0.02, MAX_QUIET_WAKE_UPS_PER_SECOND = 6;
/* One for each of a thousand threads would say no more. */
#define MAX_LISTED 64
/* A count of wake-ups over less time is chance. */
#define MIN_PACE_NS 500000000ULL

static bool has_lasted(uint64_t since, const struct batch *batch)
{
	return since && seconds_from_ns(batch->sweep_time - since) >= LASTING_WAIT_SECONDS;
}

static void note_since(uint64_t *since, bool holds, const struct batch *batch)
{
	*since = holds ? *since ?: batch->sweep_time : 0;
}

/* A join waits on a shared futex, but only a thread of its own process ends it. */
static bool awaits_fellow_thread(const struct sighted *thread)
{
	const struct wait_cause *cause = thread->row ? &thread->row->cause : NULL;

	return cause && thread->row->phase == PHASE_BLOCKED && cause->class == CAUSE_FUTEX &&
	       !thread->sighting->of.lock && !(cause->flags & CAUSE_TIMED) &&
	       (!(cause->flags & CAUSE_SHARED) || thread->sighting->activity == ACTIVITY_JOINING);
}

/* Ruby also sleeps in a poll, of one descriptor. */
static bool awaits_descriptors(const struct sighted *thread)
{
	return thread->row && thread->row->phase == PHASE_BLOCKED && !thread->sighting->of.lock &&
	       polls_or_accepts(&thread->row->cause) &&
	       (thread->sighting->activity == ACTIVITY_IO ||
		!(thread->row->cause.flags & CAUSE_ONE_CONNECTION));
}

static void list(struct reader *reader, const struct batch *batch, const struct sighted *thread,
		 struct occupation model)
{
	if (reader->facts.lasting_waits->len >= MAX_LISTED)
		return;
	for_each_element(const struct occupation, listed, reader->facts.lasting_waits)
		if (listed->thread == thread->sighting->of.thread)
			return;
	if (thread->row && !thread->sighting->of.stack)
		look_closer(reader, batch, thread->row, thread->sighting);
	model.thread = thread->sighting->of.thread;
	model.stack = thread->sighting->of.stack;
	occupations_add(reader->facts.lasting_waits, &model);
}

/* Its first thread's wake-ups count too, since an event loop may need next to no CPU. */
static void note_quiet(struct reader *reader, const struct batch *batch)
{
	struct idle_hangs *state = &reader->idle_hangs;
	uint64_t running_ns = 0, blocks = 0, ns = batch->sweep_time - state->counted_at;

	if (ns < MIN_PACE_NS)
		return;
	for_each_element(const struct thread_row, row, batch->rows) {
		running_ns += row->times.running_ns;
		blocks += (pid_t)row->who.tid == reader->pid ? row->blocks : 0;
	}
	note_since(&state->quiet_since,
		   !state->counted_at ||
			   ((double)(running_ns - state->running_ns) <
				    MAX_QUIET_CPU_SHARE * (double)ns &&
			    (double)(blocks - state->blocks) <=
				    MAX_QUIET_WAKE_UPS_PER_SECOND * seconds_from_ns(ns) + 1),
		   batch);
	state->counted_at = batch->sweep_time;
	state->running_ns = running_ns;
	state->blocks = blocks;
}

static bool is_java_main(const struct stack *stack)
{
	return stack && g_str_has_suffix(stack->frames[stack->depth - 1]->function, ".main");
}

/* As a handler is. A framework does not call the program in order to have its thread kept. */
static bool is_called_by_library(const struct stack *stack)
{
	bool has_own_frame = false, is_called = false;

	for (size_t i = 0; i < stack->depth; i++) {
		is_called |= has_own_frame && stack->frames[i]->role == FRAME_LIBRARY;
		has_own_frame |= stack->frames[i]->role == FRAME_OWN;
	}
	return is_called && !is_java_main(stack);
}

struct threads {
	bool can_be_woken;
	bool has_descriptor_wait;
	struct sighted poller;	    /* its first thread, if that waits for descriptors */
	struct sighted main_future; /* or for a future */
};

static struct threads survey_threads(struct reader *reader, const struct batch *batch)
{
	struct threads threads = {0};

	for (guint i = 0; i < reader->reading->sightings->len; i++) {
		const struct sighted thread = sighted_at(reader, batch, i);
		const struct sighting *sighting = thread.sighting;
		bool is_first = thread.row && (pid_t)thread.row->who.tid == reader->pid;

		threads.can_be_woken |= !awaits_fellow_thread(&thread);
		/* One that waits for a single pipe or connection accepts nobody. */
		threads.has_descriptor_wait |= awaits_descriptors(&thread) &&
					       !(thread.row->cause.flags & CAUSE_ONE_CONNECTION);
		if (is_first && awaits_descriptors(&thread))
			threads.poller = thread;
		if (!reader->managed.ops || !sighting->is_waiting || sighting->kind != WAIT_IDLE ||
		    sighting->of.lock)
			continue;

		const struct occupation wait = occupation_of(sighting);

		if (wait.doing == DOING_FUTURE && (is_first || is_java_main(wait.stack)))
			threads.main_future = thread;
		else if (wait.doing == DOING_HTTP || wait.doing == DOING_QUERY ||
			 (wait.doing == DOING_FUTURE && is_called_by_library(wait.stack)))
			list(reader, batch, &thread, wait);
	}
	return threads;
}

/* With no listener it serves nobody, so what its main thread waits for is no client. */
static void list_client(struct reader *reader, const struct batch *batch,
			const struct threads *threads, const struct own_sockets *sockets)
{
	const struct idle_hangs *state = &reader->idle_hangs;

	if (state->serves || !has_lasted(state->quiet_since, batch))
		return;
	if (threads->main_future.sighting)
		list(reader, batch, &threads->main_future,
		     occupation_of(threads->main_future.sighting));
	if (!sockets->outbound || !has_lasted(state->polling_since, batch) || is_server(reader))
		return;

	g_autoptr(GHashTable) peers = peers_read(reader->context.process);
	uint64_t since = MAX(state->quiet_since, state->polling_since);

	list(reader, batch, &threads->poller,
	     (struct occupation){.doing = DOING_SOCKET,
				 g_hash_table_lookup(peers, sockets->outbound),
				 seconds_from_ns(batch->sweep_time - since)});
}

/* Telling what sockets are for is dear, so only a profile does, and only where it could matter. */
static void look_at_sockets(struct reader *reader, const struct batch *batch,
			    const struct threads *threads)
{
	struct idle_hangs *state = &reader->idle_hangs;
	bool may_be_client = !state->serves && state->quiet_since &&
			     (threads->poller.sighting || threads->main_future.sighting);
	struct own_sockets sockets = {0};

	if (batch->wants_detail && (may_be_client || !threads->has_descriptor_wait))
		sockets = own_sockets_read(reader->context.process);
	state->serves |= sockets.serves;
	state->unaccepted = threads->has_descriptor_wait ? 0 : sockets.unaccepted;
	state->port = sockets.port;
	note_since(&state->unaccepted_since, state->unaccepted, batch);
	if (batch->wants_detail && may_be_client)
		list_client(reader, batch, threads, &sockets);
	g_free(sockets.outbound);
}

void list_idle_hangs(struct reader *reader, const struct batch *batch)
{
	struct idle_hangs *state = &reader->idle_hangs;
	const struct threads threads = survey_threads(reader, batch);

	note_quiet(reader, batch);
	note_since(&state->polling_since, threads.poller.sighting, batch);
	look_at_sockets(reader, batch, &threads);
	for (guint i = 0; !threads.can_be_woken && i < reader->reading->sightings->len; i++) {
		const struct sighted thread = sighted_at(reader, batch, i);

		list(reader, batch, &thread, occupation_of(thread.sighting));
	}
}

void note_unaccepted_clients(const struct reader *reader, const struct batch *batch,
			     struct process_facts *facts)
{
	const struct idle_hangs *state = &reader->idle_hangs;

	if (batch->has_ended || !has_lasted(state->unaccepted_since, batch))
		return;

	g_autofree char *clients = words_count(state->unaccepted, "client");

	process_facts_blind_spot(
		facts,
		"It is hung or overloaded: see what the thread that should accept them does, with "
		"`--format html`.",
		"None of its threads waits for a connection, yet port %u has had %s in its queue.",
		state->port, clients);
}
