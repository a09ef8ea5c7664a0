#include "analyze/worker_waits.h"

#define MAX_GROUPS 8

GArray *group_workers(const GArray *workers)
{
	return group_waits(workers, MAX_GROUPS);
}

char *describe_workers(struct finding *finding, const GArray *groups, unsigned int workers)
{
	json_t *list = json_array();

	json_object_update_new(finding->evidence,
			       json_pack("{si so}", "workers", workers, "stuck_on", list));
	return describe_wait_groups(groups, list);
}

const char *advise_stuck_workers(const GArray *groups, bool has_queued_tasks)
{
	for_each_element(const struct wait_group, group, groups)
		if (group->first->frame_activity == FRAME_ACTIVITY_OWN_QUEUE)
			return "The tasks that they wait for cannot start until one of them ends, "
			       "so "
			       "without a timeout only a restart helps. Then run the inner tasks "
			       "on "
			       "another executor, or chain them without blocking.";

	const struct thread_activity *first = g_array_index(groups, struct wait_group, 0).first;

	if (first->object && advise_on_object(first->object))
		return advise_on_object(first->object);
	switch (first->frame_activity) {
	case FRAME_ACTIVITY_SOCKET:
	case FRAME_ACTIVITY_HTTP:
	case FRAME_ACTIVITY_QUERY:
		return "The other end does not answer: check it first. Then give the call a "
		       "timeout, "
		       "and limit how many workers may be in it at once. More threads would only "
		       "wait too.";
	case FRAME_ACTIVITY_RUNNING:
		return "Look in that code for an endless loop, or for work that is too long for a "
		       "request. Restart the process if it does not come back.";
	case FRAME_ACTIVITY_SLEEP:
		return "A worker that sleeps serves nobody: schedule the retry, or move the wait "
		       "out "
		       "of this pool.";
	case FRAME_ACTIVITY_IO:
		return "Check the disk, the pipe or the child process that they use, and give the "
		       "call a timeout.";
	default:
		return has_queued_tasks
			       ? "Find what should end their wait. If it is one of the queued "
				 "tasks, it never will: run those on another executor. Give the "
				 "wait a timeout."
			       : "Find the thread that should end their wait, and why it has "
				 "not. Give the wait a timeout.";
	}
}
