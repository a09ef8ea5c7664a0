#include "engine/dozing.h"

#include <string.h>

/* A process costs about as much to read as this many of its threads. */
#define THREADS_PER_PROCESS 10
/* Each sweep reads about this many threads of quiet processes, until they doze for the longest. */
#define THREADS_PER_SWEEP 500
/* Counters must move between two scrapes. */
#define MAX_DOZE_SWEEPS 9
/* All that can go wrong in a native process wakes it, and only its idle time grows meanwhile. */
#define MAX_NATIVE_DOZE_SWEEPS 29
#define MAX_HELD_TALLIES 16384
/* Of a second: half of the least that any share's floor allows. */
#define QUIET_NS 50000000
/* A younger process is still being identified. */
static const double MIN_AGE_SECONDS = 10;

unsigned int doze_length(unsigned int processes, unsigned int threads, bool has_runtime)
{
	unsigned int turns = (threads + THREADS_PER_PROCESS * processes) / THREADS_PER_SWEEP;

	if (turns > MAX_DOZE_SWEEPS && !has_runtime)
		return MAX_NATIVE_DOZE_SWEEPS;
	return CLAMP(turns, 1, MAX_DOZE_SWEEPS + 1) - 1;
}

bool may_doze(const struct process_snapshot *recent)
{
	const struct server_facts *servers = recent->facts.servers;
	const double *waited = recent->wait_seconds;
	double quiet_seconds = seconds_from_ns(QUIET_NS) * recent->watched_seconds;

	if (recent->exited || recent->is_hidden || recent->has_guests || recent->open_waits->len ||
	    recent->age_seconds < MIN_AGE_SECONDS ||
	    (servers && (servers->crews->len || servers->has_new_waits)))
		return false;
	return recent->running_seconds + waited[WAIT_CPU] < quiet_seconds &&
	       waited[WAIT_LOCK] + waited[WAIT_GVL] + waited[WAIT_POOL] < quiet_seconds;
}

struct doze *doze_new(unsigned int sweeps, uint64_t now)
{
	struct doze *doze = g_new(struct doze, 1);

	*doze = (struct doze){sweeps, now, array_new(sizeof(struct raw_tally), NULL),
			      g_hash_table_new(NULL, NULL),
			      .busy_ns = g_hash_table_new(NULL, NULL)};
	return doze;
}

void doze_free(struct doze *doze)
{
	if (!doze)
		return;
	g_array_unref(doze->tallies);
	g_hash_table_unref(doze->places);
	g_hash_table_unref(doze->busy_ns);
	g_free(doze);
}

static void add_waits(struct wait_tally *to, const struct wait_tally *more)
{
	to->ns += more->ns;
	to->runnable_ns += more->runnable_ns;
	to->stalled_ns += more->stalled_ns;
	to->abandoned_ns += more->abandoned_ns;
	to->longest_ns = MAX(to->longest_ns, more->longest_ns);
	to->ended += more->ended;
	to->finished += more->finished;
	to->finished_ns += more->finished_ns;
}

void doze_add_tally(struct doze *doze, const struct tally_key *key, const union tally *value)
{
	void *hash = NUMBER_KEY(
		hash_mix(hash_mix(key->thread, key->wait), key->cause.site + key->bucket));
	guint place = GPOINTER_TO_UINT(g_hash_table_lookup(doze->places, hash));
	struct raw_tally *held =
		place ? &g_array_index(doze->tallies, struct raw_tally, place - 1) : NULL;

	if (key->type == TALLY_WAIT && key->cause.address && value->wait.ended)
		doze->lock_ns += value->wait.ns;
	if (held && key->type == TALLY_WAIT && !memcmp(&held->key, key, sizeof(*key))) {
		add_waits(&held->value.wait, &value->wait);
		return;
	}
	*(struct raw_tally *)array_add(doze->tallies) = (struct raw_tally){*key, *value};
	g_hash_table_insert(doze->places, hash, GUINT_TO_POINTER(doze->tallies->len));
}

void doze_add_row(struct doze *doze, const struct thread_row *row, const struct ledger *ledger)
{
	void *thread = NUMBER_KEY(row->who.serial);
	uint64_t busy_ns = row->times.running_ns + row->times.preempted_ns;
	uint64_t before_ns = GPOINTER_TO_SIZE(g_hash_table_lookup(doze->busy_ns, thread))
				     ?: ledger_busy_ns(ledger, row->who.serial);

	if (busy_ns > before_ns) {
		doze->ran_ns += busy_ns - before_ns;
		g_hash_table_insert(doze->busy_ns, thread, NUMBER_KEY(busy_ns));
	}
	doze->may_be_stuck |= row->phase == PHASE_BLOCKED && row->cause.address &&
			      row->wait_start > doze->began_at &&
			      row->time > row->wait_start + LASTING_LOCK_WAIT_NS;
}

bool doze_has_stirred(struct doze *doze)
{
	bool has_run = doze->ran_ns > QUIET_NS;
	bool has_waited = doze->may_be_stuck || doze->lock_ns > QUIET_NS;

	doze->ran_ns = doze->lock_ns = 0;
	return has_run || has_waited || doze->tallies->len > MAX_HELD_TALLIES;
}
