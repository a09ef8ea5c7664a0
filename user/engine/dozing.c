#include "engine/dozing.h"

#include <string.h>

/* A process costs about as much to read as this many of its threads. */
#define THREADS_PER_PROCESS 10
/* Each sweep reads about this many threads of quiet processes, until they doze for the longest. */
#define THREADS_PER_SWEEP 500
/* Counters must move between two scrapes. */
#define MAX_DOZE_SWEEPS 9
#define MAX_HELD_TALLIES 16384
/* Of a second: half of the least that any share's floor allows. */
#define QUIET_NS 50000000
#define LASTING_WAIT_NS 250000000
/* A younger process is still being identified. */
static const double MIN_AGE_SECONDS = 10;

unsigned int doze_length(unsigned int processes, unsigned int threads)
{
	unsigned int turns = (threads + THREADS_PER_PROCESS * processes) / THREADS_PER_SWEEP;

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

struct doze *doze_new(unsigned int sweeps, uint64_t now, uint64_t busy_ns)
{
	struct doze *doze = g_new(struct doze, 1);

	*doze = (struct doze){sweeps,
			      now,
			      array_new(sizeof(struct raw_tally), NULL),
			      g_hash_table_new(NULL, NULL),
			      busy_ns,
			      .busy_before_ns = busy_ns};
	return doze;
}

void doze_free(struct doze *doze)
{
	if (!doze)
		return;
	g_array_unref(doze->tallies);
	g_hash_table_unref(doze->places);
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

void doze_add_row(struct doze *doze, const struct thread_row *row)
{
	doze->busy_ns += row->times.running_ns + row->times.preempted_ns;
	doze->may_be_stuck |= row->phase == PHASE_BLOCKED && row->cause.address &&
			      row->wait_start > doze->began_at &&
			      row->time > row->wait_start + LASTING_WAIT_NS;
}

void doze_add_exit(struct doze *doze, const struct thread_row *row)
{
	doze->exited_ns += row->times.running_ns + row->times.preempted_ns;
}

bool doze_is_over(struct doze *doze)
{
	bool has_run = doze->busy_ns + doze->exited_ns > doze->busy_before_ns + QUIET_NS;
	bool has_waited = doze->may_be_stuck || doze->lock_ns > QUIET_NS;

	doze->busy_before_ns = doze->busy_ns;
	doze->busy_ns = doze->exited_ns = doze->lock_ns = 0;
	return !doze->sweeps_left-- || has_run || has_waited ||
	       doze->tallies->len > MAX_HELD_TALLIES;
}
