#include "analyze/detection.h"

#include <math.h>

/* A nearly idle process can lose most of very little. These keep it quiet. */
static const double MIN_LOST_SECONDS = 0.5;
static const double MIN_LOST_PER_SECOND = 0.1;
/*
 * An idle pool that is woken all at once queues briefly on its way back to sleep. So brief waits
 * count only in a busy process, or when they add up to nearly a whole thread.
 */
static const double BRIEF_WAIT_SECONDS = 0.001;
static const double MIN_BRIEF_LOST_PER_SECOND = 0.75;
static const double MIN_BUSY_CPUS = 0.4;

bool is_explained(const struct detection *detection, remote_addr lock)
{
	return g_hash_table_contains(detection->explained, NUMBER_KEY(lock));
}

void mark_explained(struct detection *detection, struct finding *finding, remote_addr lock)
{
	if (g_hash_table_add(detection->explained, NUMBER_KEY(lock)))
		g_ptr_array_add(finding->locks, (void *)find_lock(detection->process, lock));
}

bool is_real_share(const struct process_snapshot *process, double seconds, double share)
{
	return seconds >= MIN_LOST_SECONDS &&
	       seconds >= MIN_LOST_PER_SECOND * process->watched_seconds &&
	       share_of_work(process, seconds) >= share;
}

bool is_busy(const struct process_snapshot *process)
{
	return process->running_seconds >= MIN_BUSY_CPUS * process->watched_seconds;
}

bool is_real_contention(const struct process_snapshot *process, double seconds, uint64_t waits,
			double share)
{
	bool are_brief = process->has_tasks || seconds < BRIEF_WAIT_SECONDS * (double)waits;

	if (are_brief && seconds < MIN_BRIEF_LOST_PER_SECOND * process->watched_seconds &&
	    !is_busy(process))
		return false;
	return is_real_share(process, seconds, share);
}

struct finding *report_lock(struct detection *detection, enum finding_kind kind,
			    const struct lock_snapshot *lock)
{
	const struct lock_identity *identity = &lock->identity;
	const struct frame *site = common_lock_site(lock);
	struct finding *finding =
		finding_new(kind, detection->process,
			    (struct subject){identity->type, identity->name, identity->address,
					     site ? frame_method(site) : 0});

	finding->taken_at = lock->taken_at;
	if (lock->acquisitions_per_second > 0)
		json_object_set_new(finding->evidence, "acquisitions_per_second",
				    json_real(round(lock->acquisitions_per_second * 10) / 10));
	mark_explained(detection, finding, identity->address);
	g_ptr_array_add(detection->findings, finding);
	return finding;
}

static void mark_ongoing(const struct finding *finding, struct participant *waiter,
			 const struct open_wait *wait)
{
	waiter->ongoing = !finding->process->exited;
	waiter->age_seconds = wait->age_seconds;
}

static void add_count(json_t *object, const char *key, uint64_t count)
{
	json_int_t before = json_integer_value(json_object_get(object, key));

	json_object_set_new(object, key, json_integer(before + (json_int_t)count));
}

void add_lock_counts(struct finding *finding, const struct lock_snapshot *lock)
{
	const struct open_wait *oldest = lock->oldest_wait;
	json_t *evidence = finding->evidence;
	double longest = MAX(lock->longest_ended_seconds, oldest ? oldest->age_seconds : 0);
	double before = json_real_value(json_object_get(evidence, "longest_wait_seconds"));

	add_count(evidence, "waits", lock->waits);
	json_object_set_new(evidence, "longest_wait_seconds", json_real(MAX(before, longest)));
	if (lock->identity.kind == WAIT_LOCK)
		add_count(evidence, "hand_overs", lock->hand_overs);
	if (!lock->futex.calls)
		return;
	if (!json_object_get(evidence, "futex_sample"))
		json_object_set_new(evidence, "futex_sample", json_object());

	json_t *sample = json_object_get(evidence, "futex_sample");

	add_count(sample, "waits", lock->futex.calls);
	add_count(sample, "too_short_to_sleep", lock->futex.too_short);
	add_count(sample, "timed_out", lock->futex.timed_out);
}

void add_lock_history(struct finding *finding, const struct lock_snapshot *lock)
{
	const struct process_snapshot *process = finding->process;
	const struct open_wait *oldest = lock->oldest_wait;

	for_each_element(const struct cost, cost, lock->waiters) {
		const struct open_wait *wait = find_open_wait(process, cost->thread);
		struct participant *waiter = finding_add(finding, finding->waiters, cost->thread,
							 cost->stack, cost->seconds);

		if (wait && wait->lock == lock->identity.address &&
		    (!wait->stack || !cost->stack || stack_equal(wait->stack, cost->stack)))
			mark_ongoing(finding, waiter, wait);
	}
	for_each_element(const struct cost, cost, lock->holders) {
		struct participant *holder = finding_add(finding, finding->holders, cost->thread,
							 cost->stack, cost->seconds);

		if (oldest && oldest->confirmed && oldest->holder.thread == cost->thread &&
		    stack_equal(oldest->holder_stack, cost->stack))
			holder->activity = oldest->holder_activity;
	}
	if (!finding->holders->len)
		finding->holder_unknown =
			oldest && oldest->holder.unknown_reason
				? oldest->holder.unknown_reason
				: "no thread was seen holding it or letting it go";
	add_lock_counts(finding, lock);
}

void add_open_wait(struct finding *finding, const struct open_wait *wait, bool with_holder)
{
	mark_ongoing(
		finding,
		finding_add(finding, finding->waiters, wait->thread, wait->stack, wait->seconds),
		wait);
	if (with_holder && wait->holder.status == HOLDER_ALIVE)
		finding_add(finding, finding->holders, wait->holder.thread, wait->holder_stack,
			    wait->seconds)
			->activity = wait->holder_activity;
}

const struct open_wait *holders_wait(const struct process_snapshot *process,
				     const struct open_wait *wait)
{
	const struct open_wait *next = wait->holder.status == HOLDER_ALIVE
					       ? find_open_wait(process, wait->holder.thread)
					       : NULL;

	return next && next->confirmed ? next : NULL;
}

void add_bystanders(struct detection *detection, struct finding *finding)
{
	g_autoptr(GHashTable) stuck = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) queue = g_ptr_array_new();

	for_each_element(const struct participant, waiter, finding->waiters) {
		const struct open_wait *wait = find_open_wait(finding->process, waiter->thread->id);

		if (wait && waiter->age_seconds > 0 && g_hash_table_add(stuck, (void *)wait))
			g_ptr_array_add(queue, (void *)wait);
	}
	for (guint i = 0; i < queue->len; i++) {
		const struct open_wait *holders = queue->pdata[i];

		for (const struct open_wait *wait = holders->confirmed ? holders->first_behind
								       : NULL;
		     wait; wait = wait->next_behind) {
			if (!g_hash_table_add(stuck, (void *)wait))
				continue;
			add_open_wait(finding, wait, false);
			mark_explained(detection, finding, wait->lock);
			g_ptr_array_add(queue, (void *)wait);
		}
	}
}
