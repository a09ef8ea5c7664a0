/* Whether a process does so little that its sums can wait. */
#pragma once

#include "aggregate/snapshot.h"

/* Of a second: half of the least that any share's floor allows. */
#define QUIET_NS 50000000

/* `recent` is the time since its last resolved events. */
bool is_quiet(const struct process_snapshot *recent);
