/* Whether lost time is a real share of the work. */
#pragma once

#include "aggregate/snapshot.h"

/* A nearly idle process can lose most of very little. These keep it quiet. */
#define MIN_LOST_SECONDS 0.5
#define MIN_LOST_PER_SECOND 0.1

/* True if `seconds` is at least `share` of the working time, and enough to matter in itself. */
static inline bool is_real_share(const struct process_snapshot *process, double seconds,
				 double share)
{
	return seconds >= MIN_LOST_SECONDS &&
	       seconds >= MIN_LOST_PER_SECOND * process->watched_seconds &&
	       share_of_work(process, seconds) >= share;
}
