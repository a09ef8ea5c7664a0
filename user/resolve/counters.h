/* Gives the kernel's counters and the timeline's spans their kinds and their stacks. */
#pragma once

#include "resolve/sampled_splits.h"

/* Call at a sweep, once its stacks are known. The ticks during collections are the heap's. */
void resolve_counters(const struct process_image *image, const struct known_stacks *stacks,
		      struct sampled_splits *splits, const struct raw_events *raw);
