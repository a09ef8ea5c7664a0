#include "analyze/blockers.h"

#include "analyze/database_suspects.h"
#include "analyze/shares.h"
#include "analyze/thresholds.h"

/* In multiples of --long-wait. Jobs take turns at a file lock by design, and some are slow. */
static const double FILE_LOCK_WAITS = 2;
/* A timer that waitwho cannot see may yet break a cycle, or another thread empty a pipe. */
static const double CYCLE_WAITS = 2, PRESUMED_CYCLE_WAITS = 5, DRAINABLE_CYCLE_WAITS = 120;
/* Between one victim that gives up and the next. */
static const double MAX_GAP_SECONDS = 5;
/* Sweeps see few of a busy lock's holders, so its queue must be longer than a mutex's. */
static const double MIN_QUEUE_LENGTH = 1.5, MIN_SHARE = 0.1;
#define MAX_BLOCKERS 64

static void blocker_clear(void *data)
{
	struct blocker *blocker = data;

	g_array_unref(blocker->waits);
	g_array_unref(blocker->other_suspects);
	g_ptr_array_unref(blocker->processes);
	chain_unref(blocker->chain);
}

static void blocker_free(void *blocker)
{
	blocker_clear(blocker);
	g_free(blocker);
}

static void add_to_group(GHashTable *groups, uint64_t key, const struct blocked *blocked)
{
	struct blocker *blocker = g_hash_table_lookup(groups, NUMBER_KEY(key));

	if (!blocker) {
		blocker = g_new(struct blocker, 1);
		*blocker =
			(struct blocker){key, FINDING_KIND_COUNT, array_new(sizeof(*blocked), NULL),
					 .processes = g_ptr_array_new(),
					 .other_suspects = array_new(sizeof(struct suspect), NULL)};
		g_hash_table_insert(groups, NUMBER_KEY(key), blocker);
	}
	g_array_append_vals(blocker->waits, blocked, 1);
}

/* A backend's wait is its client's too, and counts once. */
static void drop_watched_backends(GArray *waits)
{
	g_autoptr(GHashTable) backends = g_hash_table_new(NULL, NULL);

	for_each_element(const struct blocked, blocked, waits) {
		const struct chain *chain = blocked->time->wait.chain;

		if (chain->steps->len > 1 && !chain_step(chain, 0)->is_session &&
		    chain_step(chain, 1)->is_session)
			g_hash_table_add(backends, NUMBER_KEY(chain_step(chain, 1)->pid));
	}
	for (guint i = waits->len; i-- > 0;) {
		const struct blocked *blocked = &g_array_index(waits, struct blocked, i);

		if (chain_step(blocked->time->wait.chain, 0)->is_session &&
		    g_hash_table_contains(backends, NUMBER_KEY(blocked->process->pid)))
			g_array_remove_index(waits, i);
	}
}

/* A client's wait says more than a backend's, and the shortest way to the holder is the plainest.
 */
static int most_telling_first(const void *left, const void *right)
{
	const struct blocked *a = left, *b = right;
	const struct chained_wait *of_a = &a->time->wait, *of_b = &b->time->wait;

	return descending(chain_step(of_b->chain, 0)->is_session, chain_step(of_a->chain, 0)->is_session)
		       ?: descending(is_ongoing(a), is_ongoing(b))
		       ?: descending(a->time->longest_seconds > 0, b->time->longest_seconds > 0)
		       ?: descending(of_b->chain->steps->len, of_a->chain->steps->len)
		       ?: descending(a->time->seconds, b->time->seconds)
		       ?: descending(of_b->wait.thread, of_a->wait.thread);
}

static void sum_up(struct blocker *blocker)
{
	double unseen_seconds = G_MAXDOUBLE;

	drop_watched_backends(blocker->waits);
	g_array_sort(blocker->waits, most_telling_first);
	blocker->chain = chain_ref(first_blocked(blocker)->time->wait.chain);
	for_each_element(const struct blocked, blocked, blocker->waits) {
		const struct blocked_time *time = blocked->time;

		blocker->seconds += time->seconds;
		blocker->timeouts += time->timeouts;
		blocker->longest_seconds = MAX(blocker->longest_seconds, time->longest_seconds);
		unseen_seconds = MIN(unseen_seconds,
				     seconds_from_ns(blocked->process->swept_at - time->seen_at));
		if (!g_ptr_array_find(blocker->processes, blocked->process, NULL))
			g_ptr_array_add(blocker->processes, (void *)blocked->process);
	}
	blocker->is_open = unseen_seconds <= (blocker->timeouts ? MAX_GAP_SECONDS : 0);
}

static bool is_long(const struct blocker *blocker, const struct detect_options *options)
{
	const struct chain_step *lock = chain_last_lock(blocker->chain);

	return lock &&
	       blocker->longest_seconds >= (lock->link == LINK_FILE_LOCK ? FILE_LOCK_WAITS : 1) *
						   options->long_wait_seconds;
}

static double cycle_waits(const struct chain *chain)
{
	return chain->may_be_drained ? DRAINABLE_CYCLE_WAITS
	       : chain->is_presumed  ? PRESUMED_CYCLE_WAITS
				     : CYCLE_WAITS;
}

static enum finding_kind trouble_now(const struct blocker *blocker,
				     const struct detect_options *options)
{
	const struct chain *chain = blocker->chain;
	bool stands = is_ongoing(first_blocked(blocker)) && blocker->longest_seconds > 0;

	if (stands && chain->is_deadlock &&
	    blocker->longest_seconds >= cycle_waits(chain) * options->long_wait_seconds)
		return FINDING_DEADLOCK;
	if (stands && chain->is_orphaned)
		return FINDING_ORPHANED_LOCK;
	return blocker->is_open && is_long(blocker, options) ? FINDING_LONG_WAIT
							     : FINDING_KIND_COUNT;
}

static bool is_blocker_contended(const struct blocker *blocker)
{
	double watched_seconds = 0, working = 0;
	unsigned int waits = 0;

	for_each_pointer(const struct process_snapshot, process, blocker->processes) {
		watched_seconds = MAX(watched_seconds, process->watched_seconds);
		working += working_seconds(process);
	}
	for_each_element(const struct blocked, blocked, blocker->waits)
		waits += blocked->time->waits;
	return waits >= MIN_CONTENDED_WAITS && blocker->seconds >= MIN_LOST_SECONDS &&
	       blocker->seconds >= MAX(MIN_QUEUE_LENGTH * watched_seconds, MIN_SHARE * working);
}

static int longest_first(const void *a, const void *b)
{
	return descending(((const struct blocked *)a)->time->longest_seconds,
			  ((const struct blocked *)b)->time->longest_seconds);
}

/* For all the holds of one lock, or of one kind of a database's, that are over or were short. */
static void judge_past(struct blocker *blocker, const struct detect_options *options)
{
	sum_up(blocker);
	blocker->timeouts = 0;
	if (!is_long(blocker, options)) {
		blocker->trouble = is_blocker_contended(blocker) ? FINDING_LOCK_CONTENTION
								 : FINDING_KIND_COUNT;
		return;
	}
	g_array_sort(blocker->waits, longest_first);
	chain_unref(blocker->chain);
	blocker->chain = chain_ref(first_blocked(blocker)->time->wait.chain);
	blocker->trouble = FINDING_LONG_WAIT;
	blocker->is_open = false;
}

static uint64_t name_key(const struct chain *chain)
{
	return hash_mix(chain_last_lock(chain)->link,
			g_str_hash(chain_last_lock(chain)->link_name));
}

static void keep(GArray *blockers, const struct blocker *blocker)
{
	struct blocker *kept = array_add(blockers);

	*kept = *blocker;
	g_array_ref(kept->waits);
	g_array_ref(kept->other_suspects);
	g_ptr_array_ref(kept->processes);
	chain_ref(kept->chain);
}

static int costliest_first(const void *left, const void *right)
{
	const struct blocker *a = left, *b = right;

	return descending(b->trouble, a->trouble)
		       ?: descending(a->seconds, b->seconds) ?: (a->key > b->key) - (a->key < b->key);
}

static GHashTable *group_by_hold(const GPtrArray *processes)
{
	GHashTable *holds = g_hash_table_new_full(NULL, NULL, NULL, blocker_free);

	for_each_pointer(const struct process_snapshot, process, processes) {
		if (!process->blocked_times || process->is_hidden)
			continue;
		for_each_element(const struct blocked_time, time, process->blocked_times)
			add_to_group(holds, time->wait.chain->hold,
				     &(struct blocked){process, time});
	}
	return holds;
}

/* `queries` are all those to one database. */
static void keep_suspects(GArray *blockers, const struct blocker *queries,
			  const GPtrArray *processes, const struct detect_options *options)
{
	g_autoptr(GHashTable) groups = g_hash_table_new_full(NULL, NULL, NULL, blocker_free);

	for_each_pointer(const struct process_snapshot, victim, queries->processes) {
		uint32_t suspect = suspect_process(queries, victim, processes, options);

		for_each_element(const struct blocked, blocked, queries->waits)
			if (suspect && blocked->process == victim)
				add_to_group(groups, suspect, blocked);
	}
	for_each_value(struct blocker, blocker, groups) {
		uint32_t suspect = (uint32_t)blocker->key;

		blocker->key = hash_mix(queries->key, suspect);
		sum_up(blocker);
		if (find_database_suspect(blocker, suspect, processes, options))
			keep(blockers, blocker);
	}
}

GArray *find_blockers(const GPtrArray *processes, const struct detect_options *options)
{
	GArray *blockers = array_new(sizeof(struct blocker), blocker_clear);
	g_autoptr(GHashTable) holds = group_by_hold(processes);
	g_autoptr(GHashTable) past = g_hash_table_new_full(NULL, NULL, NULL, blocker_free);

	for_each_value(struct blocker, blocker, holds) {
		sum_up(blocker);
		blocker->trouble = trouble_now(blocker, options);
		if (blocker->trouble != FINDING_KIND_COUNT) {
			keep(blockers, blocker);
			continue;
		}
		if (is_unread_query(&first_blocked(blocker)->time->wait))
			keep_suspects(blockers, blocker, processes, options);
		for_each_element(const struct blocked, blocked, blocker->waits)
			if (chain_last_lock(blocked->time->wait.chain))
				add_to_group(past, name_key(blocked->time->wait.chain), blocked);
	}
	/* What is stuck now says all that the same lock's past would. */
	for_each_element(const struct blocker, blocker, blockers)
		if (chain_last_lock(blocker->chain))
			g_hash_table_remove(past, NUMBER_KEY(name_key(blocker->chain)));
	for_each_value(struct blocker, blocker, past) {
		judge_past(blocker, options);
		if (blocker->trouble != FINDING_KIND_COUNT)
			keep(blockers, blocker);
	}
	g_array_sort(blockers, costliest_first);
	g_array_set_size(blockers, MIN(blockers->len, MAX_BLOCKERS));
	return blockers;
}
