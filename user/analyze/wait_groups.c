#include "analyze/wait_groups.h"

/* No more are ever shown, and the search among them stays short. */
#define MAX_KINDS 64

static int largest_first(const void *a, const void *b)
{
	return descending(((const struct wait_group *)a)->threads,
			  ((const struct wait_group *)b)->threads);
}

static struct wait_group *group_for(GArray *groups, const struct thread_activity *waiter)
{
	const struct frame *place = stack_culprit(waiter->stack);

	for_each_element(struct wait_group, group, groups)
		if (group->first->frame_activity == waiter->frame_activity &&
		    !g_strcmp0(group->first->peer, waiter->peer) &&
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
		group->threads++;
		group->youngest_seconds = MIN(group->youngest_seconds, waiter->age_seconds);
	}
	g_array_sort(groups, largest_first);
	g_array_set_size(groups, MIN(groups->len, most));
	return groups;
}

char *describe_wait_group(const struct wait_group *group)
{
	const struct thread_activity *first = group->first;
	g_autofree char *place = frame_describe(group->place);

	return g_strconcat(frame_activity_phrase(first->frame_activity), first->peer ? " to " : "",
			   first->peer ?: "", place ? " in " : "", place ?: "", NULL);
}
