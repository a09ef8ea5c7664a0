/* Doubts about requests that were read and have had no answer, where no thread is blocked. */
#pragma once

#include "aggregate/snapshot.h"

/* Adds a sentence to `reasons` if a request has waited for `min_seconds`, and that may be a hang.
 */
void doubt_unanswered(const struct process_snapshot *process, double min_seconds,
		      GPtrArray *reasons);
