#include "engine/losses.h"

static void report(struct snapshot *snapshot, uint64_t count, const char *limit)
{
	snapshot->lost_events += count;
	if (count)
		g_ptr_array_add(snapshot->limits, g_strdup(limit));
}

/* The same for a loss that could hide a finding. */
static void report_blind_spot(struct snapshot *snapshot, uint64_t count, const char *limit)
{
	snapshot->lost_events += count;
	if (count)
		snapshot_blind_spot(snapshot, limit);
}

void report_losses(struct snapshot *snapshot, const struct losses *before, const struct losses *now)
{
	snapshot->lost_events += now->events - before->events;
	report(snapshot, now->counters - before->counters,
	       "There were too many different waits to sum apart. Some count as unknown.");
	report_blind_spot(snapshot, now->threads - before->threads, NO_ROOM_FOR_THREADS);
	report(snapshot, now->locks - before->locks,
	       "There were too many locks with waiters at once, or waiters for one. Some waits "
	       "have no holder.");
	report_blind_spot(
		snapshot, now->runtimes - before->runtimes,
		"There were too many Ruby and Java processes. In some, most waits for locks count "
		"as idle.");
	report_blind_spot(snapshot, now->gvl_requeues - before->gvl_requeues,
			  "There were too many sleeping Ruby threads. Some waits for the GVL count "
			  "as part of "
			  "the sleep before them.");
	if (now->deferred > before->deferred)
		g_ptr_array_add(
			snapshot->limits,
			g_strdup("Processes started faster than 250 a second. Of the further "
				 "ones, only those that lived for a second or so are listed."));
	/* Not in `lost_events`, which has an alert: a healthy pool of nine threads can get here. */
	if (now->lock_requeues > before->lock_requeues)
		g_ptr_array_add(
			snapshot->limits,
			g_strdup("There were too many threads in Object.wait. A wait for the "
				 "monitor after a notify may count as idle."));
}
