/* Adds a worker's resolved events to a process state. */
#pragma once

#include "aggregate/records.h"

void add_resolved(struct process_state *process_state, const struct resolved_events *resolved);
