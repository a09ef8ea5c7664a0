/* Where a database's locks cannot be read, tells the likely holder from the victims. */
#pragma once

#include "analyze/blocker.h"

/*
 * For a blocker whose threads wait in queries. If a thread of that process waits inside a
 * transaction on the same database, leads the chain to it, and returns true. There is trouble only
 * if either is stuck.
 */
bool find_database_suspect(struct blocker *blocker, uint32_t suspect_id, const GPtrArray *processes,
			   const struct detect_options *options);

/* The id of the process with the suspect for one of the blocker's own; or 0. */
uint32_t suspect_process(const struct blocker *blocker, const struct process_snapshot *victim,
			 const GPtrArray *processes, const struct detect_options *options);
