/* Words for what a server's workers do in place of serving. */
#pragma once

#include "analyze/wait_groups.h"

/* A GArray of struct wait_group, for one of struct thread_activity. */
GArray *group_workers(const GArray *workers);

/* "3 sleeping in retry, and 1 running". Adds the workers and their groups to the evidence. */
char *describe_workers(struct finding *finding, const GArray *groups, unsigned int workers);

const char *advise_stuck_workers(const GArray *groups, bool has_queued_tasks);
