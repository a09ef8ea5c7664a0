#include "resolve/wait_history.h"

#include <math.h>

#include "model/lock_site.h"
#include "runtime/native/syscalls.h"

/* Sweeps see too few of the shorter ones. */
static const double MIN_FOLLOWED_SECONDS = MIN_UNANSWERED_NS / NS_PER_SECOND;
static const double USUAL_HALF_LIFE_SECONDS = 360;
/* A caller may give each wait the time that is left of its deadline. */
static const double TIMEOUT_PRECISION = 0.98;
/* Of a wait whose own timeout was not read. Its thread may have lacked a CPU before it blocked. */
static const double UNFOLLOWED_PRECISION = 0.8;
/* Beyond one more timeout, for the next victim to come. */
static const double MAX_TIMEOUT_GAP_SECONDS = 5;
#define MIN_RECONNECTIONS 2
#define MAX_PLACES 256
#define MAX_FOLLOWED 1024

struct place {
	double usual_seconds;
	uint64_t usual_at;
	uint64_t call;
	double timeout_seconds; /* of its latest wait; 0 if that had none */
	unsigned int timeouts;
	unsigned int reconnections; /* after those */
	uint64_t timeouts_began_at;
	uint64_t timed_out_at;
	double timed_out_after;
};

struct followed_wait {
	uint64_t place;
	uint64_t wait_start;
	uint32_t wait;
	guint socket; /* a hash of its name, or 0 */
	double timeout_seconds;
	double seconds;
	uint64_t seen_at;
	bool has_length; /* from the kernel, where `seconds` is else its latest age */
	bool has_ended;
	uint32_t unanswered_wait; /* its thread's, as of this sweep */
};

struct wait_history {
	GHashTable *places;
	GHashTable *waits; /* each thread's latest */
	uint64_t now;
};

struct wait_history *wait_history_new(void)
{
	struct wait_history *history = g_new0(struct wait_history, 1);

	history->places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	history->waits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return history;
}

void wait_history_free(struct wait_history *history)
{
	g_hash_table_unref(history->places);
	g_hash_table_unref(history->waits);
	g_free(history);
}

/* The program's method, and the library calls that lead from it to the wait. */
static uint64_t place_of(const struct stack *stack)
{
	const struct frame *own = stack_place(stack);
	uint64_t place = own ? frame_method(own) : 0;

	for (size_t i = 0; own && i < stack->depth && stack->frames[i] != own; i++)
		if (stack->frames[i]->is_managed || stack->frames[i]->role == FRAME_LIBRARY)
			place = hash_mix(place, frame_method(stack->frames[i]));
	return place;
}

static uint64_t call_of(const struct wait_cause *cause)
{
	return hash_mix(hash_mix(cause->syscall, cause->class), cause->site);
}

static struct place *find_place(const struct wait_history *history, uint64_t key)
{
	return g_hash_table_lookup(history->places, NUMBER_KEY(key));
}

static double usual_seconds(const struct place *place, uint64_t now)
{
	return place->usual_seconds *
	       exp2(-seconds_from_ns(now - place->usual_at) / USUAL_HALF_LIFE_SECONDS);
}

static bool keeps_timing_out(const struct place *place, uint64_t now)
{
	return place->timeouts && seconds_from_ns(now - place->timed_out_at) <
					  place->timed_out_after + MAX_TIMEOUT_GAP_SECONDS;
}

static bool has_run_out(double seconds, double timeout_seconds)
{
	return timeout_seconds > 0 && seconds >= TIMEOUT_PRECISION * timeout_seconds;
}

static void note_end(struct place *place, double seconds, bool has_timed_out, uint64_t now)
{
	if (!has_timed_out) {
		place->usual_seconds = MAX(usual_seconds(place, now), seconds);
		place->usual_at = now;
		place->timeouts = 0;
		return;
	}
	if (!keeps_timing_out(place, now)) {
		place->timeouts = place->reconnections = 0;
		place->timeouts_began_at = now - MIN((uint64_t)(seconds * NS_PER_SECOND), now);
	}
	place->timeouts++;
	place->timed_out_at = now;
	place->timed_out_after = seconds;
}

/* A library may wait in slices, of which only the last, and brief, one brings the answer. */
static void note_unfollowed_end(struct wait_history *history, const struct survey *survey,
				const struct raw_counter *counter)
{
	const struct counter_key *key = &counter->key;
	const struct wait_counter *waits = &counter->value.wait;
	const struct known_wait *known =
		find_known_wait(survey->inspector->stacks, key->thread, key->wait);
	const struct followed_wait *latest =
		g_hash_table_lookup(history->waits, NUMBER_KEY(key->thread));
	bool has_stack = known && known->stack;
	struct place *place = find_place(history, has_stack ? place_of(known->stack)
						  : latest  ? latest->place
							    : 0);
	/* A sweep may have counted the start of a single wait already. */
	double seconds =
		seconds_from_ns(waits->ended == 1 ? waits->longest_ns : waits->ns / waits->ended);

	if (!place || place->call != call_of(&key->cause))
		return;

	bool has_timed_out =
		has_run_out(seconds, UNFOLLOWED_PRECISION * place->timeout_seconds) ||
		(latest && latest->unanswered_wait && seconds >= MIN_FOLLOWED_SECONDS &&
		 latest->unanswered_wait >= MAX(key->wait, latest->wait));

	if (has_stack)
		note_end(place, seconds, has_timed_out, history->now);
	else if (!has_timed_out)
		place->timeouts = 0;
}

static gboolean is_long_past(void *thread, void *data, void *now)
{
	const struct followed_wait *wait = data;

	(void)thread;
	return seconds_from_ns(*(uint64_t *)now - wait->seen_at) >
	       wait->seconds + 2 * MAX_TIMEOUT_GAP_SECONDS;
}

static void end_followed(struct wait_history *history, struct followed_wait *wait)
{
	struct place *place = find_place(history, wait->place);

	/* One that ended during the sweep has its length at the next, as if it were not followed.
	 */
	if (place && !wait->has_ended && (wait->has_length || wait->timeout_seconds <= 0))
		note_end(place, wait->seconds,
			 (wait->unanswered_wait && wait->unanswered_wait >= wait->wait) ||
				 has_run_out(wait->seconds, wait->timeout_seconds),
			 history->now);
	wait->has_ended = true;
}

void wait_history_note_ends(struct wait_history *history, const struct survey *survey)
{
	g_autoptr(GPtrArray) others = g_ptr_array_new();

	history->now = survey->raw->sweep_time;
	if (!g_hash_table_size(history->waits))
		return;
	for_each_element(struct raw_counter, counter, survey->raw->counters) {
		struct followed_wait *wait =
			g_hash_table_lookup(history->waits, NUMBER_KEY(counter->key.thread));

		if (counter->key.type != COUNTER_WAIT || !counter->value.wait.ended)
			continue;
		if (wait && wait->wait == counter->key.wait && !wait->has_ended) {
			wait->seconds = seconds_from_ns(counter->value.wait.longest_ns);
			wait->has_length = true;
		} else if (!counter->key.cause.address) { /* a lock on the way is no answer */
			g_ptr_array_add(others, counter);
		}
	}
	for_each_element(const struct swept_thread, thread, survey->threads) {
		struct followed_wait *wait =
			g_hash_table_lookup(history->waits, NUMBER_KEY(thread->state->of.thread));

		if (wait && thread->raw_state)
			wait->unanswered_wait = thread->raw_state->unanswered_wait;
		if (wait && (!thread->state->is_waiting || thread->state->kind == WAIT_CPU ||
			     thread->state->wait_start != wait->wait_start))
			end_followed(history, wait);
	}
	/* Last, so that an answer ends the timeouts that came before it. */
	for_each_pointer(const struct raw_counter, counter, others)
		note_unfollowed_end(history, survey, counter);
	g_hash_table_foreach_remove(history->waits, is_long_past, &history->now);
}

static struct place *add_place(struct wait_history *history, uint64_t key)
{
	if (g_hash_table_size(history->places) >= MAX_PLACES)
		g_hash_table_remove_all(history->places);

	struct place *place = g_new0(struct place, 1);

	g_hash_table_insert(history->places, NUMBER_KEY(key), place);
	return place;
}

static guint socket_of(const struct survey *survey, const struct swept_thread *thread)
{
	const struct process *process = survey->image->context.process;
	bool is_io = thread->state->kind == WAIT_IO || thread->state->activity == ACTIVITY_IO;
	int descriptor = is_io ? awaited_descriptor(process, thread->raw_state) : -1;
	g_autofree char *name = descriptor < 0 ? NULL : socket_name(process, descriptor);

	return name ? g_str_hash(name) : 0;
}

/* `before` is the thread's previous one, or NULL. */
static struct followed_wait *begin_following(struct wait_history *history,
					     const struct survey *survey,
					     const struct swept_thread *thread,
					     const struct followed_wait *before)
{
	const struct thread_state *state = thread->state;
	struct followed_wait *wait = g_new(struct followed_wait, 1);

	*wait = (struct followed_wait){place_of(state->of.stack), state->wait_start,
				       .wait = state->wait};
	if (thread->raw_state && state->activity != ACTIVITY_SLEEPING) {
		wait->socket = socket_of(survey, thread);
		/* The end of a slice is no timeout. */
		if (state->wait_start != thread->raw_state->silent_since)
			wait->timeout_seconds =
				timeout_of(survey->image->context.process, thread->raw_state);
	}

	struct place *place = find_place(history, wait->place) ?: add_place(history, wait->place);

	place->call = thread->raw_state ? call_of(&thread->raw_state->cause) : 0;
	/* What was read may be of the thread's next wait. */
	wait->has_ended = thread->raw_state && state->activity != ACTIVITY_SLEEPING &&
			  !is_in_same_wait(survey->image->context.process, thread->raw_state);
	if (!wait->has_ended)
		place->timeout_seconds = wait->timeout_seconds;
	if (keeps_timing_out(place, history->now) && before && before->place == wait->place &&
	    wait->socket)
		place->reconnections += before->socket && before->socket != wait->socket;
	g_hash_table_insert(history->waits, NUMBER_KEY(state->of.thread), wait);
	return wait;
}

uint64_t wait_history_follow(struct wait_history *history, const struct survey *survey,
			     const struct swept_thread *thread)
{
	const struct thread_state *state = thread->state;
	struct followed_wait *wait =
		g_hash_table_lookup(history->waits, NUMBER_KEY(state->of.thread));

	if (!wait || wait->wait_start != state->wait_start) {
		uint64_t key = place_of(state->of.stack);

		if (!key || state->age_seconds < MIN_FOLLOWED_SECONDS ||
		    (!wait && g_hash_table_size(history->waits) >= MAX_FOLLOWED))
			return key;
		wait = begin_following(history, survey, thread, wait);
	}
	wait->seconds = state->age_seconds;
	wait->seen_at = history->now;
	return wait->place;
}

struct place_history wait_history_at(const struct wait_history *history, uint64_t key)
{
	const struct place *place = find_place(history, key);

	if (!place)
		return (struct place_history){0};
	return (struct place_history){usual_seconds(place, history->now),
				      keeps_timing_out(place, history->now) ? place->timeouts : 0,
				      seconds_from_ns(history->now - place->timeouts_began_at),
				      place->reconnections >= MIN_RECONNECTIONS};
}
