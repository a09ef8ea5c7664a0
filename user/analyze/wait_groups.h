/* Groups threads by what they wait for, and where. */
#pragma once

#include "analyze/finding.h"

/* The threads that wait for one thing at one place. */
struct wait_group {
	const struct thread_activity *first;
	const struct frame *place;
	unsigned int threads;
	double youngest_seconds;
};

/* The `most` largest, largest first. They point into `activities`. */
GArray *group_waits(const GArray *activities, unsigned int most);
/* Completes "the thread is …", without its place. */
char *describe_wait(const struct thread_activity *wait);
/* The same for so many threads, each of which may have another client. */
char *describe_shared_wait(const struct thread_activity *wait, unsigned int threads);
/* "in an HTTP call to 10.0.0.7:80 in Shop#quote (shop.rb:7)". */
char *describe_wait_group(const struct wait_group *group);
/* The first few, with their counts. Appends each to `list`, as `evidence.stuck_on` has them. */
char *describe_wait_groups(const GArray *groups, json_t *list);

/* What to do about a wait on it that does not end; NULL if its kind does not tell. */
const char *advise_on_object(const struct wait_object *object);
