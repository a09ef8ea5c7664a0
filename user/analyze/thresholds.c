#include "analyze/thresholds.h"

/* Below this, removing the lock altogether would gain less than the noise in a request's latency.
 */
static const double MIN_CONTENDED_SHARE = 0.10;
/* A lock whose waits average less than this is held only for moments. */
static const double BRIEF_MEAN_SECONDS = 0.001;
/* With so much waiting, a thread is in the queue most of the time. */
static const double MIN_QUEUE_LENGTH = 0.75;
/* A process that uses this many CPUs is no idle pool. */
static const double MIN_BUSY_CPUS = 0.4;
/* A global lock that is held for this part of the time limits what its process can do. */
static const double MIN_HELD_SHARE = 0.75;

double worst_threads_paused_share(const struct process_snapshot *process)
{
	double seconds = 0;

	for_each_element(const struct thread_snapshot, thread, process->threads)
		seconds = MAX(seconds, thread->wait_seconds[WAIT_GC]);
	return process->watched_seconds > 0 ? MIN(seconds / process->watched_seconds, 1) : 0;
}

double paused_share(const struct process_snapshot *process)
{
	const struct pause_sums *sums = &process->facts.pauses;

	if (sums->timed_seconds > 0)
		return MIN(sums->paused_seconds / sums->timed_seconds, 1);
	return sums->collections && !process->facts.collector.is_concurrent
		       ? worst_threads_paused_share(process)
		       : 0;
}

/*
 * A pause stops holders too, so whoever waits for a lock meanwhile loses nothing to that lock.
 * Pauses cover their share of each thread's work: what its `gc` waits lack of that fell elsewhere.
 */
double seconds_in_pauses(const struct process_snapshot *process, const struct lock_snapshot *lock)
{
	double share = paused_share(process), seconds = 0;

	if (share <= 0)
		return 0;
	for_each_element(const struct cost, waiter, lock->waiters) {
		const struct thread_snapshot *thread = find_thread(process, waiter->thread);

		if (!thread || thread->wait_seconds[WAIT_LOCK] <= 0)
			continue;

		double unseen =
			share * thread_working_seconds(thread) - thread->wait_seconds[WAIT_GC];

		seconds += waiter->seconds * CLAMP(unseen / thread->wait_seconds[WAIT_LOCK], 0, 1);
	}
	return seconds;
}

double own_seconds(const struct process_snapshot *process, const struct lock_snapshot *lock)
{
	return MAX(lock->wait_seconds - lock->starved_seconds - seconds_in_pauses(process, lock),
		   0);
}

bool is_held_asleep(const struct lock_snapshot *lock)
{
	return 2 * lock->blocked_holder_seconds > lock->wait_seconds;
}

bool is_hogged(const struct lock_snapshot *lock)
{
	return 2 * lock->hogged_seconds > lock->wait_seconds;
}

static bool is_mostly_starved(const struct lock_snapshot *lock)
{
	return 2 * lock->starved_seconds > lock->wait_seconds;
}

/* What a resource and its peers cost their waiters. */
struct loss {
	double seconds;
	double waits;
};

/* The least that the waits would cost which still outlast BRIEF_NS at `scale` times their length.
 */
static struct loss surely_lasting(const struct lock_snapshot *lock, double scale)
{
	struct loss loss = {0};

	for (int bucket = 1; bucket < DURATION_BUCKETS; bucket++) {
		double shortest = scale * seconds_from_ns(duration_bound_ns(bucket - 1));
		double waits = (double)lock->durations.counts[bucket];

		if (shortest >= seconds_from_ns(BRIEF_NS))
			loss = (struct loss){loss.seconds + waits * shortest, loss.waits + waits};
	}
	return loss;
}

/*
 * Only the waits that would outlast BRIEF_NS if no holder lacked a CPU. Their number is exact, and
 * each is taken to shrink alike.
 */
static struct loss lasting_part(const struct lock_snapshot *lock, double seconds)
{
	struct loss loss = {seconds * (1 - lock->brief_seconds / lock->wait_seconds),
			    (double)(lock->waits - MIN(lock->brief_waits, lock->waits))};

	return is_mostly_starved(lock) && loss.seconds < loss.waits * seconds_from_ns(BRIEF_NS)
		       ? surely_lasting(lock, seconds / lock->wait_seconds)
		       : loss;
}

/*
 * Brief waits count only where the resource is busy for a real part of the time. Threads that wake
 * together queue briefly even for a free lock, and so do those that pile up behind a holder that
 * lacks a CPU. Only a global lock's holds are known: its process runs for as long as they last.
 */
static bool counts_brief_waits(const struct resource *resource, double seconds)
{
	const struct process_snapshot *process = resource->process;
	const struct lock_snapshot *lock = resource->lock;

	if (is_mostly_starved(lock))
		return false;
	return resource->id.kind != RESOURCE_GLOBAL_LOCK || is_held_asleep(lock) ||
	       is_hogged(lock) ||
	       (process->running_seconds >=
			MIN_HELD_SHARE * process->watched_seconds * seconds / lock->wait_seconds &&
		seconds >= MIN_QUEUE_LENGTH * process->watched_seconds);
}

/*
 * A holder's stalls and a woken waiter's overlap, so `starved_seconds` may be too high. Whoever
 * runs holds a global lock, so at least that part of its waiting was behind real work.
 */
static double unstarved_seconds(const struct resource *resource)
{
	const struct process_snapshot *process = resource->process;
	double seconds = own_seconds(process, resource->lock), runnable = process->running_seconds;

	if (resource->id.kind != RESOURCE_GLOBAL_LOCK || !is_mostly_starved(resource->lock))
		return seconds;
	for_each_element(const struct thread_snapshot, thread, process->threads)
		runnable += thread->stalled_seconds;
	return runnable > process->running_seconds
		       ? MAX(seconds,
			     resource->lock->wait_seconds * process->running_seconds / runnable)
		       : seconds;
}

/* The waiting that is passed on to it counts as far as its own does. */
static void add_loss(struct loss *sum, const struct resource *resource)
{
	const struct lock_snapshot *lock = resource->lock;
	/* What the global lock caused is judged there, even if it is too little for a finding. */
	double seconds = MAX(unstarved_seconds(resource) -
				     (is_behind_gvl(lock) ? lock->behind_gvl_seconds : 0),
			     0);
	struct loss loss = {seconds, (double)lock->waits};

	if (seconds > 0 && !counts_brief_waits(resource, seconds))
		loss = lasting_part(lock, seconds);
	if (seconds > 0)
		sum->seconds +=
			loss.seconds * (1 + resource->passed_on_seconds / lock->wait_seconds);
	sum->waits += loss.waits;
}

/*
 * A global lock changes hands by the clock, so more CPU would not shorten its queue. Its share is
 * therefore of the time that would be left if nobody lacked a CPU.
 */
static double min_share(const struct resource *resource)
{
	const struct process_snapshot *process = resource->process;

	if (resource->id.kind != RESOURCE_GLOBAL_LOCK || !is_mostly_starved(resource->lock))
		return MIN_CONTENDED_SHARE;
	return MIN_CONTENDED_SHARE * (1 - share_of_work(process, starved_seconds(process)));
}

/* With the lock out of the way, its waiters would only join a longer queue for the CPUs. */
static bool is_behind_own_work(const struct resource *resource, double seconds)
{
	if (!resource->peers || resource->process->cpu_split.behind_own_job < seconds)
		return false;
	for_each_pointer(const struct resource, peer, resource->peers)
		if (peer->lock->hold_activity != ACTIVITY_RUNNING &&
		    peer->lock->hold_activity != ACTIVITY_LOCKING &&
		    peer->lock->hold_activity != ACTIVITY_UNKNOWN)
			return false;
	return true;
}

bool is_contended(const struct resource *resource)
{
	const struct process_snapshot *process = resource->process;
	struct loss loss = {0};

	if (resource->peers) {
		for_each_pointer(const struct resource, peer, resource->peers)
			add_loss(&loss, peer);
	} else {
		add_loss(&loss, resource);
	}

	/* How long other locks are held is not known, so the queue or the process must be busy. */
	bool are_brief = process->has_tasks || loss.seconds < BRIEF_MEAN_SECONDS * loss.waits;
	bool is_busy = loss.seconds >= MIN_QUEUE_LENGTH * process->watched_seconds ||
		       process->running_seconds >= MIN_BUSY_CPUS * process->watched_seconds;

	/* Many brief waits use up CPU time themselves, so a full CPU is no excuse for them. */
	return (are_brief ? is_busy : !is_behind_own_work(resource, loss.seconds)) &&
	       is_real_share(process, loss.seconds, min_share(resource));
}

/* A pause of the whole program lengthens whatever wait it falls in. */
double long_wait_seconds(const struct graph *graph, const struct process_snapshot *process)
{
	return graph->options->long_wait_seconds + process->longest_pause_seconds;
}

bool has_open_long_wait(const struct graph *graph, const struct resource *resource)
{
	const struct open_wait *oldest = resource->lock->oldest_wait;
	double threshold = long_wait_seconds(graph, resource->process);

	/* One sweep cannot tell it from a follower's wait. */
	return oldest && oldest->age_seconds >= threshold &&
	       (oldest->confirmed || oldest->seconds >= threshold);
}

bool is_stuck(const struct graph *graph, const struct resource *resource)
{
	return has_open_long_wait(graph, resource) && resource->lock->oldest_wait->confirmed;
}

bool has_long_wait(const struct graph *graph, const struct resource *resource)
{
	const struct lock_snapshot *lock = resource->lock;

	/* More CPU would not move a holder that is blocked. */
	if (is_stuck(graph, resource) && lock->oldest_wait->holder_activity != ACTIVITY_RUNNING)
		return true;
	if (is_mostly_starved(lock) && graph_shortage(graph, resource->process))
		return false;
	return has_open_long_wait(graph, resource) ||
	       lock->longest_ended_seconds >= long_wait_seconds(graph, resource->process);
}
