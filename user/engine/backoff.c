#include "engine/backoff.h"

#include <string.h>

#include "aggregate/quiet.h"

/* A process costs about as much to read as this many of its threads. */
#define THREADS_PER_PROCESS 10
/* Each sweep reads about this many threads of quiet processes, up to the longest backoff. */
#define THREADS_PER_SWEEP 500
/* Counters must move between two scrapes. */
#define MAX_BACKOFF_SWEEPS 9
/* All that can go wrong in a native process wakes it, and only its idle time grows meanwhile. */
#define MAX_NATIVE_BACKOFF_SWEEPS 29
#define MAX_HELD_COUNTERS 16384

unsigned int backoff_length(unsigned int processes, unsigned int threads, bool has_runtime)
{
	unsigned int turns = (threads + THREADS_PER_PROCESS * processes) / THREADS_PER_SWEEP;

	if (turns > MAX_BACKOFF_SWEEPS && !has_runtime)
		return MAX_NATIVE_BACKOFF_SWEEPS;
	return CLAMP(turns, 1, MAX_BACKOFF_SWEEPS + 1) - 1;
}

bool may_back_off(const struct process_snapshot *recent)
{
	return !recent->has_tasks && is_quiet(recent);
}

struct backoff *backoff_new(unsigned int sweeps, uint64_t now)
{
	struct backoff *backoff = g_new(struct backoff, 1);

	*backoff = (struct backoff){sweeps, now, array_new(sizeof(struct raw_counter), NULL),
				    g_hash_table_new(NULL, NULL),
				    .busy_ns = g_hash_table_new(NULL, NULL)};
	return backoff;
}

void backoff_free(struct backoff *backoff)
{
	if (!backoff)
		return;
	g_array_unref(backoff->counters);
	g_hash_table_unref(backoff->places);
	g_hash_table_unref(backoff->busy_ns);
	g_free(backoff);
}

void backoff_add_counter(struct backoff *backoff, const struct counter_key *key,
			 const union kernel_counter *value)
{
	void *hash = NUMBER_KEY(
		hash_mix(hash_mix(key->thread, key->wait), key->cause.site + key->bucket));
	guint place = GPOINTER_TO_UINT(g_hash_table_lookup(backoff->places, hash));
	struct raw_counter *held =
		place ? &g_array_index(backoff->counters, struct raw_counter, place - 1) : NULL;

	if (key->type == COUNTER_WAIT && key->cause.address && value->wait.ended)
		backoff->lock_ns += value->wait.ns;
	if (held && key->type == COUNTER_WAIT && !memcmp(&held->key, key, sizeof(*key))) {
		wait_counter_add(&held->value.wait, &value->wait);
		return;
	}
	*(struct raw_counter *)array_add(backoff->counters) = (struct raw_counter){*key, *value};
	g_hash_table_insert(backoff->places, hash, GUINT_TO_POINTER(backoff->counters->len));
}

void backoff_add_thread(struct backoff *backoff, const struct raw_thread_state *raw_state,
			const struct process_state *process_state)
{
	void *thread = NUMBER_KEY(raw_state->who.serial);
	uint64_t busy_ns = raw_state->times.running_ns + raw_state->times.preempted_ns;
	uint64_t before_ns = GPOINTER_TO_SIZE(g_hash_table_lookup(backoff->busy_ns, thread))
				     ?: process_state_busy_ns(process_state, raw_state->who.serial);

	if (busy_ns > before_ns) {
		backoff->ran_ns += busy_ns - before_ns;
		g_hash_table_insert(backoff->busy_ns, thread, NUMBER_KEY(busy_ns));
	}
	backoff->may_be_stuck |= raw_state->phase == PHASE_BLOCKED && raw_state->cause.address &&
				 raw_state->wait_start > backoff->began_at &&
				 raw_state->time > raw_state->wait_start + LASTING_LOCK_WAIT_NS;
}

bool backoff_must_end(struct backoff *backoff)
{
	bool has_run = backoff->ran_ns > QUIET_NS;
	bool has_waited = backoff->may_be_stuck || backoff->lock_ns > QUIET_NS;

	backoff->ran_ns = backoff->lock_ns = 0;
	return has_run || has_waited || backoff->counters->len > MAX_HELD_COUNTERS;
}
