/* One wait for a lock that passed the threshold, whether or not it has ended. */
#include "analyze/detection.h"

/* By so much, one wait exceeds all that was lost only if part of it was not watched. */
static const double BEGAN_EARLIER_SECONDS = 0.05;

static char *describe_holder(const struct process_snapshot *process, const struct open_wait *wait)
{
	if (wait->holder.status == HOLDER_ELSEWHERE)
		return g_strdup_printf("held by thread %d of another process",
				       wait->holder.recorded_tid);
	if (wait->holder.status != HOLDER_ALIVE)
		return g_strdup("whose holder is unknown");

	g_autofree char *holder = describe_thread(process, wait->holder.thread);
	g_autofree char *place = frame_describe(stack_culprit(wait->holder_stack));
	const char *activity = activity_phrase(wait->holder_activity);

	/* Only an orphan's holder is called idle. This one is inside the code that took the lock.
	 */
	if (wait->holder_activity == ACTIVITY_WAITING_FOR_WORK)
		activity = "waiting";
	return g_strdup_printf("held by %s%s%s%s%s", holder, activity ? ", which is " : "",
			       activity ?: "", place ? " in " : "", place ?: "");
}

static void describe_stuck(struct finding *finding, const struct lock_snapshot *lock,
			   const struct open_wait *oldest)
{
	g_autofree char *hang = describe_hang(finding);
	g_autofree char *what = describe_lock(lock);
	g_autofree char *holder = describe_holder(finding->process, oldest);

	finding->summary = g_strdup_printf("%s behind %s, %s.", hang, what, holder);
	finding->advice = g_strconcat(
		advise_on_hold(oldest->holder_activity),
		oldest->holder.place == PLACE_NO_BLOCK
			? " It is in no synchronize block for this lock: if none of its frames is "
			  "going to unlock it, the lock has leaked, and only a restart helps."
			: "",
		NULL);
	if (oldest->holder.status != HOLDER_UNKNOWN)
		return;
	finding->holder_unknown = oldest->holder.unknown_reason;
	finding->suspect = (struct participant){find_thread(finding->process, oldest->suspect),
						.stack = oldest->holder_stack};
}

static bool is_mystery(const struct open_wait *wait)
{
	return wait->confirmed && wait->holder.status == HOLDER_UNKNOWN && !wait->suspect;
}

/* Stuck locks that record no owner, and have no suspect, may well hold each other's waiters. */
static char *add_other_mysteries(struct detection *detection, struct finding *finding)
{
	const struct process_snapshot *process = detection->process;
	const struct lock_snapshot *other = NULL;

	for_each_element(const struct open_wait, wait, process->open_waits) {
		if (is_mystery(wait) && !is_explained(detection, wait->lock) &&
		    find_lock(process, wait->lock)->identity.kind != WAIT_POOL &&
		    wait->age_seconds >= detection->options->long_wait_seconds) {
			add_open_wait(finding, wait, false);
			other = find_lock(process, wait->lock);
		}
	}
	for_each_element(const struct participant, waiter, finding->waiters)
		if (waiter->age_seconds > 0)
			mark_explained(detection, finding,
				       find_open_wait(process, waiter->thread->id)->lock);
	return other ? describe_lock(other) : NULL;
}

static void describe_possible_deadlock(struct finding *finding, const struct lock_snapshot *lock,
				       const char *other)
{
	g_autofree char *hang = describe_hang(finding);
	g_autofree char *what = describe_lock(lock);

	finding->summary = g_strdup_printf(
		"%s behind %s and %s, whose holders are unknown: this may be a deadlock.", hang,
		what, other);
	finding->advice = g_strconcat("If these threads take the locks in opposite orders, restart "
				      "the process and make them agree on one.",
				      is_java_lock(finding->process, lock)
					      ? NULL
					      : " Error-checking mutexes "
						"record their owners, and would let waitwho tell.",
				      NULL);
}

static void describe_past(struct finding *finding, const struct lock_snapshot *lock,
			  thread_id thread, double seconds)
{
	g_autofree char *waiter = describe_thread(finding->process, thread);
	g_autofree char *longest = words_duration(seconds);
	g_autofree char *what = describe_lock(lock);
	g_autofree char *loss = describe_loss(finding);
	g_autofree char *blame = describe_blame(finding);
	bool began_earlier = seconds > finding->lost_seconds + BEGAN_EARLIER_SECONDS;

	finding->summary =
		g_strdup_printf("%s waited %s for %s; %s, %s%s.", waiter, longest, what,
				began_earlier ? "in the time watched" : "in all", loss, blame);
	finding->advice = g_strconcat(advise_on_hold(lock->hold_activity),
				      " If such waits are normal here, raise --long-wait.", NULL);
}

static void check_lock(struct detection *detection, const struct lock_snapshot *lock,
		       const struct open_wait *oldest)
{
	/* A pause of the whole program lengthens whatever wait it falls in. */
	double threshold =
		detection->options->long_wait_seconds + detection->process->longest_pause_seconds;
	/* Its first sweep may have come before the evidence that it is only a follower's wait. */
	bool is_open = oldest && oldest->age_seconds >= threshold &&
		       (oldest->confirmed || oldest->seconds >= threshold);

	if (lock->identity.kind != WAIT_LOCK || is_explained(detection, lock->identity.address) ||
	    (!is_open && lock->longest_ended_seconds < threshold))
		return;

	struct finding *finding = report_lock(detection, FINDING_LONG_WAIT, lock);
	bool is_stuck = is_open && oldest->confirmed;

	add_lock_history(finding, lock);

	g_autofree char *other_mystery =
		is_stuck && is_mystery(oldest) ? add_other_mysteries(detection, finding) : NULL;

	if (is_stuck)
		add_bystanders(detection, finding);
	finding_total(finding);
	finding->is_over |= !is_open;
	if (other_mystery)
		describe_possible_deadlock(finding, lock, other_mystery);
	else if (is_stuck)
		describe_stuck(finding, lock, oldest);
	else if (is_open && oldest->age_seconds > lock->longest_ended_seconds)
		describe_past(finding, lock, oldest->thread, oldest->age_seconds);
	else
		describe_past(finding, lock, lock->longest_ended_thread,
			      lock->longest_ended_seconds);
}

void detect_long_waits(struct detection *detection)
{
	const struct process_snapshot *process = detection->process;

	/* First the ends of chains, each of which explains the locks that queue behind it. */
	for (int chained = 0; chained <= 1; chained++) {
		for_each_element(const struct lock_snapshot, lock, process->locks) {
			const struct open_wait *oldest = lock->oldest_wait;

			if ((oldest && holders_wait(process, oldest)) == chained)
				check_lock(detection, lock, oldest);
		}
	}
}
