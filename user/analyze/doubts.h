/* The reasons why a process that has no finding may yet be in trouble. */
#pragma once

#include "analyze/options.h"

/* Adds a new sentence for each way in which a finding could have been missed. */
void add_doubts(const struct process_snapshot *process, const struct detect_options *options,
		GPtrArray *reasons);
/* Only the stalls that lack proof, which another finding must not hide. */
void add_suspicions(const struct process_snapshot *process, const struct detect_options *options,
		    GPtrArray *sentences);
/* Only the threads that have been blocked for so long that even the longest run would doubt them.
 */
void add_long_blocks(const struct process_snapshot *process, const struct detect_options *options,
		     GPtrArray *sentences);
