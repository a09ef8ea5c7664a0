#include "aggregate/blocked_times.h"

#define MAX_BLOCKED_TIMES 1024
/* Victims may come seldom, and give up soon. */
#define FORGOTTEN_NS 60000000000ULL

/* One holder's hold on one lock, or one cycle, across sweeps. */
struct tracked_hold {
	uint64_t first_seen_at, seen_at;
	uint64_t awaited_since;
	GHashTable *waits; /* when each thread's latest began */
};

/* A thread's latest chained wait. Its last part is counted after the sweep that saw it. */
struct latest_wait {
	struct chained_wait wait;
	uint64_t seen_at;
};

static void tracked_hold_free(void *hold)
{
	g_hash_table_unref(((struct tracked_hold *)hold)->waits);
	g_free(hold);
}

static void latest_wait_free(void *latest)
{
	chained_wait_clear(&((struct latest_wait *)latest)->wait);
	g_free(latest);
}

static void blocked_time_clear(void *time)
{
	chained_wait_clear(&((struct blocked_time *)time)->wait);
}

/* NULL if there is no room. The cheapest gives way to one that has been confirmed. */
static struct blocked_time *time_for(GArray **times, const struct blocked_time *model)
{
	const struct chained_wait *wait = &model->wait;
	struct blocked_time *cheapest = NULL;

	*times = *times ?: array_new(sizeof(struct blocked_time), blocked_time_clear);
	for_each_element(struct blocked_time, time, *times) {
		if (time->wait.chain->hold == wait->chain->hold &&
		    time->wait.wait.thread == wait->wait.thread &&
		    stack_equal(time->wait.wait.stack, wait->wait.stack))
			return time;
		if (!cheapest || time->longest_seconds < cheapest->longest_seconds)
			cheapest = time;
	}
	if ((*times)->len == MAX_BLOCKED_TIMES) {
		if (!cheapest || cheapest->longest_seconds >= model->longest_seconds)
			return NULL;
		g_array_remove_index_fast(*times,
					  cheapest - (struct blocked_time *)(void *)(*times)->data);
	}

	struct blocked_time *added = array_add(*times);

	chained_wait_copy(&added->wait, wait);
	return added;
}

static void add(GArray **times, const struct blocked_time *more)
{
	struct blocked_time *time = time_for(times, more);

	if (!time)
		return;
	time->seconds += more->seconds;
	time->longest_seconds = MAX(time->longest_seconds, more->longest_seconds);
	time->waits += more->waits;
	time->timeouts += more->timeouts;
	if (more->seen_at <= time->seen_at)
		return;
	time->seen_at = more->seen_at;
	chained_wait_clear(&time->wait);
	chained_wait_copy(&time->wait, &more->wait);
}

void blocked_times_add(GArray **times, const GArray *more)
{
	if (!more)
		return;
	for_each_element(const struct blocked_time, time, more)
		add(times, time);
}

static struct tracked_hold *track_hold(struct process_state *process_state,
				       const struct chained_wait *wait, uint64_t now)
{
	void *key = NUMBER_KEY(wait->chain->hold);
	struct tracked_hold *hold = g_hash_table_lookup(process_state->holds, key);

	if (!hold) {
		hold = g_new(struct tracked_hold, 1);
		*hold = (struct tracked_hold){now, now, now, g_hash_table_new(NULL, NULL)};
		g_hash_table_insert(process_state->holds, key, hold);
	}
	return hold;
}

static bool is_same_wait(const struct tracked_hold *hold, const struct chained_wait *wait)
{
	return g_hash_table_lookup(hold->waits, NUMBER_KEY(wait->wait.thread)) ==
	       NUMBER_KEY(wait->wait_start);
}

/* The kernel wakes a file lock's waiters at each release. A query may have run for long first. */
static double seconds_behind(const struct chained_wait *wait)
{
	const struct chain *chain = wait->chain;
	bool may_have_run = chain_step(chain, 0)->link == LINK_SOCKET && !chain->is_deadlock &&
			    chain->hold_seconds > 0;

	return may_have_run ? MIN(wait->wait.age_seconds, chain->hold_seconds)
			    : wait->wait.age_seconds;
}

static void note_wait(struct process_state *process_state, const struct chained_wait *wait,
		      uint64_t now)
{
	struct tracked_hold *hold = track_hold(process_state, wait, now);
	void *thread = NUMBER_KEY(wait->wait.thread);
	bool is_new = !is_same_wait(hold, wait);
	bool is_unbroken = wait->chain->hold_seconds >= seconds_from_ns(now - hold->first_seen_at);
	struct blocked_time time = {*wait, .waits = is_new, .seen_at = now};

	if (is_unbroken) {
		uint64_t behind_ns = (uint64_t)(seconds_behind(wait) * NS_PER_SECOND);

		/* Nothing but giving up ends a wait for a lock that is still held. */
		time.timeouts = is_new && g_hash_table_contains(hold->waits, thread);
		hold->awaited_since = MIN(hold->awaited_since, now - MIN(behind_ns, now));
	}
	if (now - hold->first_seen_at >= MIN_AGREEMENT_NS && (is_unbroken || !is_new))
		time.longest_seconds = is_unbroken ? seconds_from_ns(now - hold->awaited_since)
						   : seconds_behind(wait);
	hold->seen_at = now;
	g_hash_table_insert(hold->waits, thread, NUMBER_KEY(wait->wait_start));
	interval_thread(process_state, wait->wait.thread);
	add(&process_state->totals->blocked_times, &time);

	struct latest_wait *latest = g_new(struct latest_wait, 1);

	latest->seen_at = now;
	chained_wait_copy(&latest->wait, wait);
	g_hash_table_insert(process_state->latest_waits, thread, latest);
}

/* A waiter that has gone, while others still wait behind the same hold, has given up too. */
static void note_departures(struct process_state *process_state, const GArray *waits, uint64_t now)
{
	for_each_value(const struct latest_wait, latest, process_state->latest_waits) {
		void *thread = NUMBER_KEY(latest->wait.wait.thread);
		struct tracked_hold *hold = g_hash_table_lookup(
			process_state->holds, NUMBER_KEY(latest->wait.chain->hold));

		if (latest->seen_at == now || !hold || hold->seen_at != now ||
		    find_chained_wait(waits, latest->wait.wait.thread) ||
		    latest->wait.chain->hold_seconds <= 0 ||
		    !g_hash_table_remove(hold->waits, thread))
			continue;
		add(&process_state->totals->blocked_times,
		    &(struct blocked_time){latest->wait, .timeouts = 1,
					   .seen_at = latest->seen_at});
	}
}

static gboolean is_forgotten_hold(void *key, void *hold, void *now)
{
	(void)key;
	return ((struct tracked_hold *)hold)->seen_at + FORGOTTEN_NS < *(uint64_t *)now;
}

static gboolean is_forgotten_wait(void *thread, void *latest, void *now)
{
	(void)thread;
	return ((struct latest_wait *)latest)->seen_at + FORGOTTEN_NS < *(uint64_t *)now;
}

void note_chained_waits(struct process_state *process_state, const struct resolved_events *resolved)
{
	const GArray *waits = resolved->is_current ? resolved->facts.chained_waits : NULL;
	uint64_t now = resolved->time;

	if (!waits && !process_state->holds)
		return;
	if (!process_state->holds) {
		process_state->holds = g_hash_table_new_full(NULL, NULL, NULL, tracked_hold_free);
		process_state->latest_waits =
			g_hash_table_new_full(NULL, NULL, NULL, latest_wait_free);
	}
	for (guint i = 0; waits && i < waits->len; i++)
		if (g_array_index(waits, struct chained_wait, i).chain->hold)
			note_wait(process_state, &g_array_index(waits, struct chained_wait, i),
				  now);
	note_departures(process_state, waits, now);
	g_hash_table_foreach_remove(process_state->holds, is_forgotten_hold, &now);
	g_hash_table_foreach_remove(process_state->latest_waits, is_forgotten_wait, &now);
}

/* NULL unless its hold was seen at this sweep or at the last. */
static const struct latest_wait *recent_wait(const struct process_state *process_state,
					     thread_id thread)
{
	const struct latest_wait *latest =
		process_state->latest_waits
			? g_hash_table_lookup(process_state->latest_waits, NUMBER_KEY(thread))
			: NULL;
	const struct tracked_hold *hold =
		latest ? g_hash_table_lookup(process_state->holds,
					     NUMBER_KEY(latest->wait.chain->hold))
		       : NULL;

	return hold && hold->seen_at >= process_state->swept_at ? latest : NULL;
}

/* A sweep sees few of the waits that time out. The others are those of its kind, at its place. */
static bool is_like(const struct latest_wait *latest, enum wait_kind kind,
		    const struct stack *stack, uint64_t previous_sweep)
{
	const struct thread_activity *seen = &latest->wait.wait;
	const struct frame *place = stack_place(stack), *its = stack_place(seen->stack);

	if (kind != seen->kind)
		return false;
	/* A backend waits for its client just as it does for a lock, so the sweep's look stands for
	 * the interval. */
	if (kind == WAIT_IDLE && chain_step(latest->wait.chain, 0)->is_session)
		return latest->seen_at > previous_sweep;
	return kind == WAIT_LOCK || !place || !its || frame_method(place) == frame_method(its);
}

bool add_blocked_time(struct process_state *process_state, const struct timed_wait *wait,
		      uint64_t blocked_ns)
{
	const struct latest_wait *latest = recent_wait(process_state, wait->of.thread);

	if (!latest || !is_like(latest, wait->kind, wait->of.stack, process_state->swept_at))
		return false;
	add(&process_state->totals->blocked_times,
	    &(struct blocked_time){latest->wait, seconds_from_ns(blocked_ns),
				   .seen_at = latest->seen_at});
	return chain_first_lock(latest->wait.chain) != NULL;
}

bool is_span_behind_lock(const struct process_state *process_state, const struct timed_span *span)
{
	const struct latest_wait *latest = recent_wait(process_state, span->of.thread);

	/* A recording has no stack for it. */
	return latest && chain_first_lock(latest->wait.chain) &&
	       is_like(latest, span->kind, NULL, process_state->swept_at);
}
