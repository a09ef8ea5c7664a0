/* Times tasks by looking at them all now and then. A look stands for the time since the last. */
#pragma once

#include "resolve/sampled_splits.h"

struct task_poll;

struct task_poll *task_poll_new(struct process_image *image, struct request_states *requests,
				struct sampled_splits *splits);
void task_poll_free(struct task_poll *poll);

void poll_tasks(struct task_poll *poll, const struct raw_events *raw);
/* The CPU seconds that this takes; negative if the sweeps are often enough. */
double task_poll_cost(const struct task_poll *poll);

/* Adds their time since the last sweep, and a thread state for each. */
void report_tasks(struct task_poll *poll, const struct raw_events *raw);
