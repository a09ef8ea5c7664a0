/* Follows a wait for a CPU to the processes that had it. */
#pragma once

#include "aggregate/interval.h"
#include "capture/capture.h"
#include "process/node.h"

/*
 * Call after split_cpu_waits. Unless it `always_counts`, the tick counts others only after an
 * interval that calls for it.
 */
void note_cpu_users(struct capture *capture, struct node *node, const struct interval *interval,
		    bool always_counts);
