/* What a profile of the past may have missed. Times are in microseconds since 1970. */
#pragma once

#include "history/journal.h"
#include "history/past.h"

/* The daemon judges this much at a time, so a finding's trouble may be that much older. */
#define WINDOW_MICROSECONDS (20 * (int64_t)G_USEC_PER_SEC)

struct gap {
	int64_t from, until;
};

/* The part of a stretch that the history has. */
struct coverage {
	int64_t from, until;
	GArray *gaps; /* struct gap */
};

/* Adds to `limits` the parts of the stretch that are missing for the processes of `found`. */
void add_gap_limits(struct snapshot *limits, const struct coverage *coverage,
		    const struct past_query *query, int64_t history_starts_at,
		    const struct snapshot *found);

/* The same for those of `logged`, struct journal_entry, that the profile's averages hide. */
void add_missed_findings(struct snapshot *limits, const struct past_query *query,
			 const GPtrArray *logged, const struct profile *profile,
			 const struct detect_options *daemons);
