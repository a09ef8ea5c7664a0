/* A lock with stuck waiters, whose holder is never going to release it. */
#include "analyze/detection.h"

enum orphan_reason {
	NOT_ORPHANED,
	ORPHAN_EXITED,
	ORPHAN_LEFT_BLOCK,
	ORPHAN_IDLE,
};

static const struct {
	const char *name;
	const char *holder;
	const char *outlook;
	const char *fix;
} REASONS[] = {
	[ORPHAN_EXITED] = {"holder_exited", "has exited", "Nothing",
			   "Then find the path on which that thread ends, is cancelled or is left "
			   "behind by a fork with the lock still held."},
	[ORPHAN_LEFT_BLOCK] =
		{"holder_left_block", "has left the code that took it",
		 "Unless that thread goes back to a Fiber or an Enumerator that has it, nothing",
		 "Then find where that thread leaves the lock held: a missing unlock, "
		 "or a Fiber or Enumerator that is suspended inside it."},
	[ORPHAN_IDLE] = {"holder_waiting_for_work", "is back waiting for work",
			 "Unless that thread is waiting for a reply, nothing",
			 "Then find the early return or exception that skips the unlock, and "
			 "release the lock on every path: with a scoped guard, or in Ruby with "
			 "synchronize."},
};

static const char OLD_MONITOR_FIX[] =
	"The likely cause is Ruby bug 17669: on 2.5 and 2.6, Timeout or Thread#raise can interrupt "
	"a Monitor between its lock and its ensure. Upgrade Ruby; until then, let a timeout end "
	"the process "
	"rather than raise in a thread.";

static bool has_bug_17669(const struct process_snapshot *process, const struct lock_snapshot *lock)
{
	const char *version = process->facts.runtime_version;

	return version && g_str_equal(process->facts.runtime, "ruby") &&
	       g_str_equal(lock->identity.type, "monitor") &&
	       (g_str_has_prefix(version, "2.5.") || g_str_has_prefix(version, "2.6."));
}

static const char *fix_for(const struct process_snapshot *process, const struct lock_snapshot *lock,
			   enum orphan_reason reason)
{
	if (is_java_lock(process, lock))
		return "Then find the return or the exception that skips unlock(), and call it in "
		       "the finally clause of a try that begins right after lock().";
	return has_bug_17669(process, lock) ? OLD_MONITOR_FIX : REASONS[reason].fix;
}

/* A living holder gets as long as any other to finish, in case it only looks idle. */
static enum orphan_reason reason_for(const struct open_wait *wait, double long_wait_seconds)
{
	if (!wait || !wait->confirmed)
		return NOT_ORPHANED;
	if (wait->holder.status == HOLDER_EXITED)
		return ORPHAN_EXITED;
	if (wait->holder.status != HOLDER_ALIVE || wait->age_seconds < long_wait_seconds)
		return NOT_ORPHANED;
	if (wait->holder.place == PLACE_LEFT)
		return ORPHAN_LEFT_BLOCK;
	return wait->holder_went_idle ? ORPHAN_IDLE : NOT_ORPHANED;
}

/* A thread that exited during the run is still listed, and has a name. */
static const struct thread_snapshot *find_exited(const struct process_snapshot *process,
						 GHashTable *by_tid, pid_t tid)
{
	if (!g_hash_table_size(by_tid)) {
		for_each_element(struct thread_snapshot, thread, process->threads)
			if (thread->exited ||
			    !g_hash_table_contains(by_tid, NUMBER_KEY(thread->inner_tid)))
				g_hash_table_insert(by_tid, NUMBER_KEY(thread->inner_tid),
						    thread->exited ? thread : NULL);
	}
	return g_hash_table_lookup(by_tid, NUMBER_KEY(tid));
}

static char *add_exited_holder(struct finding *finding, GHashTable *by_tid,
			       const struct open_wait *oldest)
{
	pid_t tid = oldest->holder.recorded_tid;
	const struct thread_snapshot *thread = find_exited(finding->process, by_tid, tid);
	double seconds = 0;

	if (!thread && *oldest->holder.name) {
		g_autofree char *name = g_utf8_make_valid(oldest->holder.name, -1);

		finding->holder_unknown = "it has exited, and only its name is left";
		json_object_set_new(finding->evidence, "holder_name", json_string(name));
		return g_strdup_printf("\"%s\"", name);
	}
	if (!tid) {
		finding->holder_unknown = "it has exited, and the lock no longer has its id";
		return g_strdup("a thread");
	}
	json_object_set_new(finding->evidence, "holder_tid",
			    json_integer(thread ? thread->tid : tid));
	if (!thread) {
		finding->holder_unknown = "it exited before the run, and only its id is left";
		return g_strdup_printf("thread %d", tid);
	}
	for_each_element(const struct participant, waiter, finding->waiters)
		seconds += waiter->seconds;
	finding_add(finding, finding->holders, thread->id, NULL, seconds);
	return describe_thread(finding->process, thread->id);
}

static void report_orphan(struct detection *detection, GHashTable *by_tid,
			  const struct lock_snapshot *lock, enum orphan_reason reason)
{
	const struct open_wait *oldest = lock->oldest_wait;
	const struct process_snapshot *process = detection->process;
	struct finding *finding = report_lock(detection, FINDING_ORPHANED_LOCK, lock);

	for_each_wait_for(wait, lock) {
		struct open_wait behind_holder = *wait;

		/* A newcomer has only the latest look at the holder, which may be busy just now. */
		behind_holder.holder_stack = oldest->holder_stack;
		behind_holder.holder_activity = oldest->holder_activity;
		add_open_wait(finding, &behind_holder, true);
	}
	add_bystanders(detection, finding);

	g_autofree char *holder = reason == ORPHAN_EXITED
					  ? add_exited_holder(finding, by_tid, oldest)
					  : describe_thread(process, oldest->holder.thread);

	finding_total(finding);

	g_autofree char *hang = describe_hang(finding);
	g_autofree char *what = describe_lock(lock);

	finding->summary = g_strdup_printf("%s behind %s, whose holder, %s, %s.", hang, what,
					   holder, REASONS[reason].holder);
	finding->advice =
		g_strconcat(REASONS[reason].outlook, " will release it: restart the process. ",
			    fix_for(process, lock, reason), NULL);
	finding->is_presumed = reason != ORPHAN_EXITED;
	json_object_set_new(finding->evidence, "reason", json_string(REASONS[reason].name));
}

void detect_orphaned_locks(struct detection *detection)
{
	g_autoptr(GHashTable) by_tid = g_hash_table_new(NULL, NULL);

	for_each_element(const struct lock_snapshot, lock, detection->process->locks) {
		enum orphan_reason reason =
			reason_for(lock->oldest_wait, detection->options->long_wait_seconds);

		if (reason != NOT_ORPHANED && !is_explained(detection, lock->identity.address))
			report_orphan(detection, by_tid, lock, reason);
	}
}
