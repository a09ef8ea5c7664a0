/* Groups the chained waits of all processes by the holder, or the cycle, that they lead to. */
#pragma once

#include "analyze/blocker.h"

/* A GArray of struct blocker, from a GPtrArray of struct process_snapshot. */
GArray *find_blockers(const GPtrArray *processes, const struct detect_options *options);
