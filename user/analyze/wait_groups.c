#include "analyze/wait_groups.h"

#include "base/words.h"

/* No more are ever shown, and the search among them stays short. */
#define MAX_KINDS 64
#define GROUPS_IN_SUMMARY 3

static int largest_first(const void *a, const void *b)
{
	return descending(((const struct wait_group *)a)->threads,
			  ((const struct wait_group *)b)->threads);
}

static bool is_same_object(const struct wait_object *a, const struct wait_object *b)
{
	return a && b ? a->kind == b->kind && a->is_output == b->is_output &&
				(a->is_client || !g_strcmp0(a->name, b->name))
		      : a == b;
}

static bool awaits_client(const struct thread_activity *wait)
{
	return wait->object && wait->object->is_client;
}

static struct wait_group *group_for(GArray *groups, const struct thread_activity *waiter)
{
	const struct frame *place = stack_culprit(waiter->stack);

	for_each_element(struct wait_group, group, groups)
		if (group->first->frame_activity == waiter->frame_activity &&
		    (awaits_client(waiter) || !g_strcmp0(group->first->peer, waiter->peer)) &&
		    is_same_object(group->first->object, waiter->object) &&
		    (place && group->place ? frame_method(place) == frame_method(group->place)
					   : place == group->place))
			return group;
	if (groups->len >= MAX_KINDS)
		return NULL;

	struct wait_group *group = array_add(groups);

	*group = (struct wait_group){waiter, place, .youngest_seconds = waiter->age_seconds};
	return group;
}

GArray *group_waits(const GArray *activities, unsigned int most)
{
	GArray *groups = array_new(sizeof(struct wait_group), NULL);

	for_each_element(const struct thread_activity, waiter, activities) {
		struct wait_group *group = group_for(groups, waiter);

		if (!group)
			continue;
		group->threads += threads_in(waiter);
		group->youngest_seconds = MIN(group->youngest_seconds, waiter->age_seconds);
	}
	g_array_sort(groups, largest_first);
	g_array_set_size(groups, MIN(groups->len, most));
	return groups;
}

/* A call's frames say more than its socket or its event loop does. */
static bool is_told_by_object(const struct thread_activity *wait)
{
	return wait->object && !(wait->phrase && wait->object->kind == OBJECT_QUEUE) &&
	       !(is_remote_call(wait->frame_activity) &&
		 (wait->object->kind == OBJECT_SOCKET || wait->object->kind == OBJECT_EVENTS));
}

char *describe_wait(const struct thread_activity *wait)
{
	if (is_told_by_object(wait))
		return wait_object_phrase(wait->object);
	return g_strconcat(wait->phrase ?: frame_activity_phrase(wait->frame_activity),
			   wait->peer ? " to " : "", wait->peer, NULL);
}

char *describe_shared_wait(const struct thread_activity *wait, unsigned int threads)
{
	if (threads > 1 && awaits_client(wait))
		return g_strdup(wait->object->is_output ? "sending to their clients"
							: "waiting for their clients");
	return describe_wait(wait);
}

char *describe_wait_group(const struct wait_group *group)
{
	const struct wait_object *object = group->first->object;
	g_autofree char *what = describe_shared_wait(group->first, group->threads);
	g_autofree char *place = frame_describe(group->place);
	bool needs_comma = is_told_by_object(group->first) && object->kind != OBJECT_SOCKET;

	return g_strconcat(what, !place ? "" : needs_comma ? ", in " : " in ", place, NULL);
}

char *describe_wait_groups(const GArray *groups, json_t *list)
{
	g_autoptr(GPtrArray) phrases = g_ptr_array_new_with_free_func(g_free);

	for_each_element(const struct wait_group, group, groups) {
		const struct thread_activity *first = group->first;
		g_autofree char *place = frame_describe(group->place);
		g_autofree char *what = describe_wait_group(group);
		g_autofree char *object = is_told_by_object(first)
						  ? describe_shared_wait(first, group->threads)
						  : NULL;

		json_array_append_new(
			list,
			json_pack("{ss si ss* ss* ss*}", "what",
				  frame_activity_name(first->frame_activity), "threads",
				  group->threads, "peer",
				  awaits_client(first) && group->threads > 1 ? NULL : first->peer,
				  "place", place, "detail", object));
		g_ptr_array_add(phrases, groups->len > 1
						 ? g_strdup_printf("%u %s", group->threads, what)
						 : g_strdup(what));
	}
	return words_list(phrases, GROUPS_IN_SUMMARY);
}

const char *advise_on_object(const struct wait_object *object)
{
	if (object->is_uninterruptible && object->kind != OBJECT_CHILD)
		return "Check the device or the file server behind it, and whether it is frozen, "
		       "full "
		       "or throttled. The process cannot be restarted until the kernel lets it go.";
	if (object->is_client)
		return "Each of these clients keeps a worker while it is silent or slow. Give "
		       "their "
		       "connections an idle timeout, add workers, or put a buffering proxy in "
		       "front.";
	switch (object->kind) {
	case OBJECT_FILE_LOCK:
		return "Find who has the lock with `lslocks`, and what that process is doing. Then "
		       "ask for the lock with a timeout.";
	case OBJECT_PIPE:
		return object->is_output
			       ? "Whatever should read the pipe does not. Check that process, and "
				 "have it read all of a child's outputs at once."
			       : "Check the process that should write to the pipe, and give the "
				 "read a timeout.";
	case OBJECT_QUEUE:
		return "Nothing takes from the queue: its consumer has died or is stuck. Restart "
		       "the "
		       "process, and look in its log for the error that ended that thread.";
	case OBJECT_CHILD:
		return "Profile the child, or end it. Then give it a timeout.";
	default:
		return NULL;
	}
}
