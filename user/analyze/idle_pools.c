#include "analyze/idle_pools.h"

#include <math.h>
#include <string.h>

#include "model/followers.h"
#include "model/lock_site.h"

/* What is left of a sum that was taken apart. */
static const double ROUNDING_SECONDS = 1e-6;

/* The kernel does not note a block as short as these waits, so a sample takes it for work. */
static const double UNSAMPLED_MEAN_SECONDS = 0.001;
/* A lock whose holders wait for jobs for this part of the time has room for more of them. */
static const double MIN_READING_SHARE = 0.2;

/* A poll of a second with a lock held is usual, and whoever else needs that lock expects it. */
static const double LONGEST_USUAL_POLL_SECONDS = 1.5;
/* The workers of a new pool have all come by then. */
static const double STARTING_SECONDS = 0.3;

static bool runs_out_of_jobs(const struct process_snapshot *process,
			     const struct lock_snapshot *lock)
{
	double seconds = 0;

	if (lock->wait_seconds >= UNSAMPLED_MEAN_SECONDS * (double)lock->waits ||
	    lock->holds.input_looks <= lock->holds.other_io_looks)
		return false;
	for_each_element(const struct cost, read, process->costs[COSTS_IO])
		seconds += stack_shares_lock_site(lock->latest_waiter, read->stack) ? read->seconds
										    : 0;
	return seconds >= MIN_READING_SHARE * process->watched_seconds;
}

/* A hand-over does not show what was read, so that time goes by the reads that were seen. */
static bool has_leader(const struct process_snapshot *process, const struct lock_snapshot *lock)
{
	const struct hold_split *holds = &lock->holds;
	double looks = holds->input_looks + holds->other_io_looks;
	double idle = holds->idle_seconds +
		      (looks > 0 ? holds->io_seconds * holds->input_looks / looks : 0);

	return lock->idle_holder && !lock_is_initialiser(&lock->identity) &&
	       (2 * idle > hold_split_seconds(*holds) || runs_out_of_jobs(process, lock));
}

/* A thread that wants the lock for other work is no follower. */
static bool follows(const struct lock_snapshot *lock, const struct stack *waiter)
{
	return may_follow(waiter ?: lock->latest_waiter, lock->idle_holder);
}

/* It wants the lock in the same function as the leaders, for a caller that none of them had. */
static bool has_other_path(const struct lock_snapshot *lock, const struct open_wait *wait)
{
	uint64_t path = stack_path_bits(wait->stack, wait->stack);

	return lock->leaders.paths && (path & ~lock->leaders.paths) &&
	       lock->leaders.age_seconds >= LONGEST_USUAL_POLL_SECONDS;
}

/* A poll serves each caller for as long as that asks, so one that asks for long shuts others out.
 */
static bool is_shut_out(const struct lock_snapshot *lock, const struct open_wait *wait)
{
	return wait && wait->lock == lock->identity.address && has_other_path(lock, wait) &&
	       wait->age_seconds >= LONGEST_USUAL_POLL_SECONDS &&
	       leaders_wait(lock->idle_holder) == LEADER_POLLS;
}

/* Where no leader has been followed by another, those who came late may be waiting for a reply. */
static bool is_in_doubt(const struct lock_snapshot *lock)
{
	const struct leaders *leaders = &lock->leaders;
	unsigned int late = 0;
	bool came_before = false;

	if (lock->is_held_up || leaders_wait(lock->idle_holder) == LEADER_RECEIVES)
		return false;
	for_each_wait_for(wait, lock) {
		if (has_other_path(lock, wait))
			return true;
		late += wait->age_seconds + STARTING_SECONDS < leaders->age_seconds;
		came_before |= wait->age_seconds > leaders->age_seconds;
	}
	/* A runtime may keep waking one waiter, whose wait then looks as young as the watching. */
	return late > 1 && !came_before && !leaders->take_turns &&
	       leaders->age_seconds >= LONGEST_USUAL_POLL_SECONDS;
}

static void move(double *wait_seconds, double seconds, double runnable_seconds)
{
	wait_seconds[WAIT_LOCK] -= seconds;
	if (wait_seconds[WAIT_LOCK] < ROUNDING_SECONDS)
		wait_seconds[WAIT_LOCK] = 0;
	wait_seconds[WAIT_IDLE] += seconds - runnable_seconds;
	wait_seconds[WAIT_CPU] += runnable_seconds;
}

static gboolean is_spent(const void *cost)
{
	return ((const struct cost *)cost)->seconds < ROUNDING_SECONDS;
}

/* Keeps the order. */
static void remove_where(GArray *array, gboolean (*goes)(const void *element))
{
	size_t size = g_array_get_element_size(array);
	g_autofree void *spare = g_malloc(size);
	guint kept = 0;

	for (guint i = 0; i < array->len; i++) {
		char *element = array->data + i * size, *place = array->data + kept * size;

		if (goes(element))
			continue;
		memcpy(spare, place, size);
		memmove(place, element, size);
		memcpy(element, spare, size);
		kept++;
	}
	g_array_set_size(array, kept);
}

/* As for any idle thread, the time from its wake-up to its CPU is a wait for that. */
static void move_waiting(struct process_snapshot *process, struct lock_snapshot *lock,
			 GArray *idle_costs)
{
	double idle_part = 1 - MIN(lock->held_up_seconds / lock->wait_seconds, 1);

	for_each_element(struct cost, waiter, lock->waiters) {
		struct thread_snapshot *thread =
			(struct thread_snapshot *)find_thread(process, waiter->thread);
		const struct open_wait *wait = find_open_wait(process, waiter->thread);
		double kept = is_shut_out(lock, wait) ? MIN(wait->seconds, waiter->seconds) : 0;
		double seconds = (waiter->seconds - kept) * idle_part;
		double part = seconds / lock->wait_seconds;

		if (!thread || seconds <= 0 || !follows(lock, waiter->stack))
			continue;
		waiter->waits *= 1 - seconds / waiter->seconds;
		move(thread->wait_seconds, seconds, part * lock->runnable_seconds);
		move(process->wait_seconds, seconds, part * lock->runnable_seconds);
		thread->stalled_seconds += part * lock->stalled_seconds;
		costs_add(idle_costs, waiter->thread, waiter->stack, seconds);
		waiter->seconds -= seconds;
	}
	remove_where(lock->waiters, is_spent);
	costs_merge(lock->waiters);
}

/* Once the leader is held up, a follower waits in earnest: since the leader was last idle. */
static unsigned int move_open_waits(const struct lock_snapshot *lock, struct waiting *idle)
{
	unsigned int followers = 0;

	for_each_wait_for(open, lock) {
		struct open_wait *wait = (struct open_wait *)open;

		if (!follows(lock, wait->stack) || is_shut_out(lock, wait))
			continue;
		if (lock->is_held_up) {
			wait->age_seconds = MIN(wait->age_seconds, lock->since_idle_seconds);
			wait->seconds = MIN(wait->seconds, wait->age_seconds);
		} else {
			count_waiting(idle, wait->age_seconds);
			wait->lock = 0;
			followers++;
		}
	}
	return followers;
}

static uint64_t part_of(uint64_t count, double part)
{
	return (uint64_t)llround((double)count * part);
}

/* The earlier leaders held up nobody, so a holder that others are stuck behind has all the blame.
 */
static void keep_rest(struct process_snapshot *process, struct lock_snapshot *lock)
{
	const struct open_wait *stuck =
		lock->is_held_up || is_shut_out(lock, lock->oldest_wait) ? lock->oldest_wait : NULL;
	struct durations *durations = &process->durations[WAIT_LOCK];
	double seconds = costs_total(lock->waiters), part = seconds / lock->wait_seconds;

	for (int bucket = 0; bucket < DURATION_BUCKETS; bucket++)
		durations->counts[bucket] -= MIN(part_of(lock->durations.counts[bucket], 1 - part),
						 durations->counts[bucket]);
	durations->seconds = MAX(durations->seconds - lock->durations.seconds * (1 - part), 0);
	lock->wait_seconds = seconds;
	lock->starved_seconds *= part;
	lock->behind_gvl_seconds *= part;
	lock->brief_seconds *= part;
	lock->waits = part_of(lock->waits, part);
	lock->brief_waits = part_of(lock->brief_waits, part);
	lock->hand_overs = part_of(lock->hand_overs, part);
	lock->longest_ended_seconds = lock->longest_held_up_seconds;
	lock->longest_ended_thread = lock->longest_held_up_thread;
	for_each_element(struct cost, holder, lock->holders) {
		holder->seconds *= part;
		holder->waits *= part;
	}
	if (stuck && stuck->holder.status == HOLDER_ALIVE) {
		g_array_set_size(lock->holders, 0);
		costs_add(lock->holders, stuck->holder.thread, stuck->holder_stack, seconds);
	}
	if (seconds > 0)
		return;
	for_each_wait_for(wait, lock)
		((struct open_wait *)wait)->lock = 0;
}

static gboolean has_no_lock(const void *wait)
{
	return !((const struct open_wait *)wait)->lock;
}

static gboolean has_no_waiting(const void *lock)
{
	return ((const struct lock_snapshot *)lock)->wait_seconds <= 0;
}

static void tidy(struct process_snapshot *process)
{
	struct waiting *waiting = &process->waiting[WAIT_LOCK];

	remove_where(process->open_waits, has_no_lock);
	remove_where(process->locks, has_no_waiting);
	g_array_sort(process->locks, compare_locks);
	process_snapshot_link(process);
	*waiting = (struct waiting){0};
	for_each_element(const struct open_wait, wait, process->open_waits)
		if (!process->exited && find_lock(process, wait->lock)->identity.kind == WAIT_LOCK)
			count_waiting(waiting, wait->age_seconds);
}

struct process_snapshot *count_followers_as_idle(struct process_snapshot *process)
{
	struct waiting of_exited = {0};

	for_each_element(struct lock_snapshot, lock, process->locks) {
		if (!has_leader(process, lock))
			continue;

		struct idle_pool *pool = array_add(process->idle_pools);
		bool has_doubt = is_in_doubt(lock);

		*pool = (struct idle_pool){
			lock->identity.address, stack_ref(lock->idle_holder),
			move_open_waits(lock, process->exited ? &of_exited
							      : &process->waiting[WAIT_IDLE]),
			has_doubt, costs_new()};
		move_waiting(process, lock, pool->costs);
		keep_rest(process, lock);
	}
	if (process->idle_pools->len)
		tidy(process);
	return process;
}
