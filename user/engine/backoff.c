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
/* Once it has run, since that is all that shows of a hang among tasks, or of a pool's leader. */
#define MAX_BLIND_SWEEPS 2
#define MAX_HELD_COUNTERS 16384

unsigned int backoff_length(unsigned int processes, unsigned int threads, enum blindness blindness)
{
	unsigned int turns = (threads + THREADS_PER_PROCESS * processes) / THREADS_PER_SWEEP;

	if (turns > MAX_BACKOFF_SWEEPS && blindness == BLIND_TO_NOTHING)
		return MAX_NATIVE_BACKOFF_SWEEPS;
	return CLAMP(turns, 1, MAX_BACKOFF_SWEEPS + 1) - 1;
}

struct backoff *backoff_new(unsigned int sweeps, enum blindness blindness, uint64_t now,
			    const struct process_snapshot *recent)
{
	struct backoff *backoff = g_new(struct backoff, 1);

	*backoff = (struct backoff){sweeps, blindness, now,
				    array_new(sizeof(struct raw_counter), NULL),
				    .places = g_hash_table_new(NULL, NULL)};
	for_each_element(const struct idle_pool, pool, recent->idle_pools) {
		backoff->idle_locks = backoff->idle_locks ?: g_hash_table_new(NULL, NULL);
		g_hash_table_add(backoff->idle_locks, NUMBER_KEY(lock_slot(pool->lock)));
	}
	return backoff;
}

void backoff_free(struct backoff *backoff)
{
	if (!backoff)
		return;
	g_array_unref(backoff->counters);
	g_hash_table_unref(backoff->places);
	g_clear_pointer(&backoff->idle_locks, g_hash_table_unref);
	g_free(backoff);
}

static bool may_be_lock(const struct backoff *backoff, const struct wait_cause *cause)
{
	return cause->address &&
	       !(backoff->idle_locks &&
		 g_hash_table_contains(backoff->idle_locks, NUMBER_KEY(lock_slot(cause->address))));
}

void backoff_add_counter(struct backoff *backoff, const struct counter_key *key,
			 const union kernel_counter *value)
{
	void *hash = NUMBER_KEY(
		hash_mix(hash_mix(key->thread, key->wait), key->cause.site + key->bucket));
	guint place = GPOINTER_TO_UINT(g_hash_table_lookup(backoff->places, hash));
	struct raw_counter *held =
		place ? &g_array_index(backoff->counters, struct raw_counter, place - 1) : NULL;

	if (key->type == COUNTER_WAIT && value->wait.ended && may_be_lock(backoff, &key->cause))
		backoff->lock_ns += value->wait.ns;
	if (held && key->type == COUNTER_WAIT && !memcmp(&held->key, key, sizeof(*key))) {
		wait_counter_add(&held->value.wait, &value->wait);
		return;
	}
	*(struct raw_counter *)array_add(backoff->counters) = (struct raw_counter){*key, *value};
	g_hash_table_insert(backoff->places, hash, GUINT_TO_POINTER(backoff->counters->len));
}

void backoff_add_thread(struct backoff *backoff, const struct raw_thread_state *raw_state)
{
	if (raw_state->phase != PHASE_BLOCKED || raw_state->wait_start <= backoff->began_at ||
	    !may_be_lock(backoff, &raw_state->cause))
		return;
	if (raw_state->time > raw_state->wait_start + LASTING_LOCK_WAIT_NS)
		backoff->may_be_stuck = true;
	else
		backoff->has_young_lock_wait = true;
}

enum backoff_step backoff_step(struct backoff *backoff, const struct quiet_process *news)
{
	bool may_wait = news->has_lock_wait || backoff->has_young_lock_wait;

	if (news->busy_ns > QUIET_NS || backoff->may_be_stuck || backoff->lock_ns > QUIET_NS ||
	    backoff->counters->len > MAX_HELD_COUNTERS)
		return STEP_READ_EARLY;
	backoff->lock_ns = 0;
	backoff->has_young_lock_wait = false;
	if (news->busy_ns && (backoff->blindness == BLIND_TO_LOCKS || backoff->idle_locks))
		backoff->sweeps_left = MIN(backoff->sweeps_left, MAX_BLIND_SWEEPS);
	if (!backoff->sweeps_left)
		return STEP_READ;
	backoff->sweeps_left--;
	return may_wait		    ? STEP_LIST_THREADS
	       : news->has_listener ? STEP_LIST_FIRST_THREAD
				    : STEP_NOTHING;
}
