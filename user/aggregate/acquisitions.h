/* What the lock probe adds: where a holder took its lock, and how often the lock is taken. */
#pragma once

#include "aggregate/records.h"

void add_acquisition(struct process_state *process_state, const struct acquisition *acquisition);
void add_lock_probe_result(struct process_state *process_state,
			   const struct lock_probe_result *news);
/* Sets `taken_at` and `acquisitions_per_second`, and says in `limits` what the probe missed. */
void describe_acquisitions(struct process_snapshot *process,
			   const struct process_state *process_state, const struct totals *totals);
