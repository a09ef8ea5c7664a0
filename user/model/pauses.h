/* What a runtime's own counters say of the times when it stopped all its threads. */
#pragma once

#include "base/base.h"

struct pause_sums {
	double timed_seconds; /* the stretch that the times below cover; 0 if it keeps none */
	double paused_seconds;
	double collecting_seconds; /* the part of that spent on collections */
	/* Two parts of that, which may overlap: whole-heap ones, and those the program ordered. */
	double full_seconds;
	double ordered_seconds;
	uint64_t collections;
};

struct collector {
	const char *name;   /* static; NULL if unknown */
	bool is_concurrent; /* it hardly pauses, and stalls the threads that outrun it instead */
	uint64_t heap_limit_bytes; /* 0 if unknown */
};

static inline void pause_sums_add(struct pause_sums *to, const struct pause_sums *more)
{
	to->timed_seconds += more->timed_seconds;
	to->paused_seconds += more->paused_seconds;
	to->collecting_seconds += more->collecting_seconds;
	to->full_seconds += more->full_seconds;
	to->ordered_seconds += more->ordered_seconds;
	to->collections += more->collections;
}
