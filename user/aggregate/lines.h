/* The sums for contended cache lines: from resolved events to totals, and to snapshots. */
#pragma once

#include "aggregate/records.h"

GHashTable *line_sums_new(void);
void process_state_add_lines(struct process_state *process_state,
			     const struct resolved_events *resolved);
void totals_add_lines(struct totals *totals, const struct totals *more);
void describe_lines(struct process_snapshot *process, const struct totals *totals);
