#include "resolve/wait_history.h"

#include <math.h>

#include "model/lock_site.h"
#include "runtime/native/syscalls.h"

/* Sweeps see too few of the shorter ones. */
static const double MIN_FOLLOWED_SECONDS = 0.25;
static const double USUAL_HALF_LIFE_SECONDS = 360;
/* A caller may give each wait the time that is left of its deadline. */
static const double TIMEOUT_PRECISION = 0.98;
/* Beyond one more timeout, for the next victim to come. */
static const double MAX_TIMEOUT_GAP_SECONDS = 5;
#define MAX_PLACES 256
#define MAX_FOLLOWED 1024

struct place {
	double usual_seconds;
	uint64_t usual_at;
	double timeout_seconds; /* of its latest wait; 0 if that had none */
	unsigned int timeouts;
	uint64_t timeouts_began_at;
	uint64_t timed_out_at;
};

struct followed_wait {
	uint64_t place;
	uint64_t wait_start;
	uint32_t wait;
	uint16_t syscall;
	double timeout_seconds;
	double seconds;
	uint64_t seen_at;
	bool has_ended;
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
	const struct frame *own = stack_culprit(stack) ?: stack_own_frame(stack);
	uint64_t place = own ? frame_method(own) : 0;

	for (size_t i = 0; own && i < stack->depth && stack->frames[i] != own; i++)
		if (stack->frames[i]->is_managed || stack->frames[i]->role == FRAME_LIBRARY)
			place = hash_mix(place, frame_method(stack->frames[i]));
	return place;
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
					  place->timeout_seconds + MAX_TIMEOUT_GAP_SECONDS;
}

static void note_end(struct place *place, double seconds, double timeout_seconds, uint64_t now)
{
	if (timeout_seconds <= 0 || seconds < TIMEOUT_PRECISION * timeout_seconds) {
		place->usual_seconds = MAX(usual_seconds(place, now), seconds);
		place->usual_at = now;
		place->timeouts = 0;
		return;
	}
	if (!keeps_timing_out(place, now)) {
		place->timeouts = 0;
		place->timeouts_began_at = now - MIN((uint64_t)(seconds * NS_PER_SECOND), now);
	}
	place->timeouts++;
	place->timed_out_at = now;
}

/* A library may wait in slices, of which only the last, and brief, one brings the answer. */
static void note_unfollowed_end(struct wait_history *history, const struct survey *survey,
				const struct raw_counter *counter)
{
	const struct counter_key *key = &counter->key;
	const struct known_wait *known =
		find_known_wait(survey->inspector->stacks, key->thread, key->wait);
	const struct followed_wait *latest =
		g_hash_table_lookup(history->waits, NUMBER_KEY(key->thread));
	struct place *place = NULL;

	if (known && known->stack) {
		place = find_place(history, place_of(known->stack));
		if (place)
			note_end(place, seconds_from_ns(counter->value.wait.longest_ns),
				 place->timeout_seconds, history->now);
	} else if (latest && latest->syscall == key->cause.syscall &&
		   (place = find_place(history, latest->place)) &&
		   seconds_from_ns(counter->value.wait.ns) <
			   TIMEOUT_PRECISION * place->timeout_seconds *
				   (double)counter->value.wait.ended) {
		place->timeouts = 0;
	}
}

static gboolean is_long_past(void *thread, void *data, void *now)
{
	const struct followed_wait *wait = data;

	(void)thread;
	return seconds_from_ns(*(uint64_t *)now - wait->seen_at) >
	       wait->timeout_seconds + 2 * MAX_TIMEOUT_GAP_SECONDS;
}

static void end_followed(struct wait_history *history, struct followed_wait *wait)
{
	struct place *place = find_place(history, wait->place);

	if (place && !wait->has_ended)
		note_end(place, wait->seconds, wait->timeout_seconds, history->now);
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
		if (wait && wait->wait == counter->key.wait)
			wait->seconds = seconds_from_ns(counter->value.wait.longest_ns);
		else
			g_ptr_array_add(others, counter);
	}
	for_each_element(const struct swept_thread, thread, survey->threads) {
		struct followed_wait *wait =
			g_hash_table_lookup(history->waits, NUMBER_KEY(thread->state->of.thread));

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
		wait = g_new(struct followed_wait, 1);
		*wait = (struct followed_wait){key, state->wait_start, .wait = state->wait};
		if (thread->raw_state && state->activity != ACTIVITY_SLEEPING) {
			wait->syscall = thread->raw_state->cause.syscall;
			wait->timeout_seconds =
				timeout_of(survey->image->context.process, thread->raw_state);
		}
		(find_place(history, key) ?: add_place(history, key))->timeout_seconds =
			wait->timeout_seconds;
		g_hash_table_insert(history->waits, NUMBER_KEY(state->of.thread), wait);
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
				      seconds_from_ns(history->now - place->timeouts_began_at)};
}
