/* Tells growth that goes on from warm-up, churn and a cache that fills. Pure functions. */
#pragma once

#include "model/heap_census.h"
#include "model/heap_history.h"

enum growth_cause {
	GROWTH_RETAINED,
	GROWTH_FRAGMENTED,
	GROWTH_OUTSIDE,
	GROWTH_UNKNOWN, /* what objects hold, or outside: only two walks can tell */
};

struct growth {
	enum growth_cause cause;
	double since, seconds;
	double bytes;
	double objects;	     /* 0 unless their number keeps growing */
	double seconds_left; /* until the cgroup's limit; NAN if there is none */
};

/*
 * `survey` may be NULL. `profiled_seconds` is the length of the profile that asks, or 0: someone
 * who takes one has a reason, and gets an answer on less evidence than an alert needs.
 */
bool find_growth(const struct heap_history *history, const struct heap_survey *survey,
		 double profiled_seconds, struct growth *out);

/* True well before that, so that the heap has been walked by then. */
bool is_growth_suspected(const struct heap_history *history, bool is_profiled);

/* True if it has grown as a leak would, but the profile is too short to tell. */
bool is_too_early_to_tell(const struct heap_history *history, double profiled_seconds);
