/* A lock with stuck waiters, whose holder is never going to release it. */
#include "analyze/advice.h"
#include "analyze/detector.h"

enum orphan_reason {
	NOT_ORPHANED,
	ORPHAN_EXITED,
	ORPHAN_INHERITED,
	ORPHAN_LEFT_BLOCK,
	ORPHAN_IDLE,
	ORPHAN_NO_HOLDER,
};

/* In multiples of --long-wait. A program may take a lock in one event, and release it in the next.
 */
static const double NO_HOLDER_LONG_WAITS = 2;

static const struct {
	const char *name;
	const char *holder;
	const char *outlook;
	const char *fix;
} REASONS[] = {
	[ORPHAN_EXITED] = {"holder_exited", "has exited", "Nothing",
			   "Then find the path on which that thread ends or is cancelled "
			   "with the lock still held."},
	[ORPHAN_INHERITED] = {"inherited_across_fork", NULL, "Nothing",
			      "Then take the lock around the fork with pthread_atfork, and release "
			      "it in both processes. Or fork before any thread starts, or let the "
			      "child call only async-signal-safe functions until it calls exec."},
	[ORPHAN_LEFT_BLOCK] =
		{"holder_left_block", "has left the code that took it",
		 "Unless that thread goes back to the suspended code that has it, nothing",
		 "Then find where that thread leaves the lock held: a missing unlock, "
		 "or a coroutine that is suspended inside it."},
	[ORPHAN_IDLE] = {"holder_waiting_for_work", "is back waiting for work",
			 "Unless that thread is waiting for a reply, nothing",
			 "Then find the early return or exception that skips the unlock, and "
			 "release the lock on every path: with a scoped guard."},
	[ORPHAN_NO_HOLDER] = {"no_holder", NULL,
			      "Unless the program keeps it locked until some later event, nothing",
			      "Then find the early return that skips the unlock."},
};

/* A living holder gets as long as any other to finish, in case it only looks idle. */
static enum orphan_reason reason_for(const struct open_wait *wait, double long_wait_seconds)
{
	if (!wait || !wait->confirmed)
		return NOT_ORPHANED;
	if (wait->holder.is_inherited && !wait->exited_holder)
		return ORPHAN_INHERITED;
	if (wait->holder.status == HOLDER_EXITED)
		return ORPHAN_EXITED;
	if (wait->holder.is_abandoned &&
	    wait->age_seconds >= NO_HOLDER_LONG_WAITS * long_wait_seconds)
		return ORPHAN_NO_HOLDER;
	if (wait->holder.status != HOLDER_ALIVE || wait->age_seconds < long_wait_seconds)
		return NOT_ORPHANED;
	if (wait->holder.place == PLACE_LEFT)
		return ORPHAN_LEFT_BLOCK;
	return wait->holder_went_idle ? ORPHAN_IDLE : NOT_ORPHANED;
}

static char *add_exited_holder(struct finding *finding, const struct resource *root)
{
	const struct open_wait *oldest = root->lock->oldest_wait;
	pid_t tid = oldest->holder.recorded_tid;
	const struct thread_snapshot *thread = find_thread(root->process, oldest->exited_holder);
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
	for_each_pointer(const struct resource, member, root->members) {
		if (!member->lock || member->view != VIEW_NOW)
			continue;
		for_each_wait_for(wait, member->lock)
			seconds += wait->seconds;
	}
	participants_add(finding->holders, finding->process, thread->id, NULL, seconds);
	return describe_thread(finding->process, thread->id);
}

/* Completes "behind the mutex …". */
static char *add_inheritance(struct finding *finding, const struct holder *holder)
{
	g_autofree char *name = g_utf8_make_valid(holder->name, -1);

	finding->holder_unknown = "a fork copies a lock, but not the thread that holds it";
	if (holder->parent_tid) {
		json_object_update_new(finding->evidence,
				       json_pack("{si ss si}", "holder_tid", holder->parent_tid,
						 "holder_name", name, "holder_pid",
						 holder->parent_pid));
		return g_strdup_printf("which was inherited across a fork: \"%s\" (tid %d) of the "
				       "parent, pid %d, held it at that moment",
				       name, holder->parent_tid, holder->parent_pid);
	}
	if (!holder->recorded_tid)
		return g_strdup("which was probably inherited across a fork: the parent has other "
				"threads, and this process has none that could release it");
	json_object_set_new(finding->evidence, "holder_tid", json_integer(holder->recorded_tid));
	return g_strdup_printf("which was probably inherited across a fork: its holder, thread %d, "
			       "is older than this process",
			       holder->recorded_tid);
}

static char *add_cause(struct finding *finding, const struct resource *root,
		       enum orphan_reason reason)
{
	const struct holder *holder = &root->lock->oldest_wait->holder;

	if (reason == ORPHAN_INHERITED)
		return add_inheritance(finding, holder);
	if (reason == ORPHAN_NO_HOLDER) {
		finding->holder_unknown = holder->unknown_reason;
		return g_strdup("whose holder has ended, or has left the code that took it");
	}

	g_autofree char *who = reason == ORPHAN_EXITED
				       ? add_exited_holder(finding, root)
				       : describe_thread(root->process, holder->thread);

	return g_strdup_printf("whose holder, %s, %s", who, REASONS[reason].holder);
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct lock_snapshot *lock = root->lock;
	const struct open_wait *oldest = lock->oldest_wait;
	enum orphan_reason reason = reason_for(oldest, graph->options->long_wait_seconds);
	struct finding *finding = finding_of_lock(root);

	for_each_wait_for(wait, lock) {
		struct open_wait behind_holder = *wait;

		/* A newcomer has only the latest look at the holder, which may be busy just now. */
		behind_holder.holder_stack = oldest->holder_stack;
		behind_holder.holder_activity = oldest->holder_activity;
		add_open_wait(finding, &behind_holder, true);
	}

	g_autofree char *cause = add_cause(finding, root, reason);

	sum_up(finding, root);

	g_autofree char *hang = describe_hang(finding);
	g_autofree char *what = describe_lock(lock);

	finding->summary = g_strdup_printf("%s behind %s, %s.", hang, what, cause);
	finding->advice =
		g_strconcat(REASONS[reason].outlook, " will release it: restart the process. ",
			    fix_for(finding, root, REASONS[reason].fix), NULL);
	finding->is_presumed = reason != ORPHAN_EXITED && reason != ORPHAN_INHERITED;
	json_object_set_new(finding->evidence, "reason", json_string(REASONS[reason].name));
	return finding;
}

static bool is_orphaned(const struct graph *graph, const struct resource *resource)
{
	return reason_for(resource->lock->oldest_wait, graph->options->long_wait_seconds) !=
	       NOT_ORPHANED;
}

const struct detector orphaned_lock_detector = {FINDING_ORPHANED_LOCK,
						KIND_BIT(RESOURCE_LOCK) |
							KIND_BIT(RESOURCE_GLOBAL_LOCK),
						{[VIEW_NOW] = is_orphaned},
						report};
