/* Follows open waits from sweep to sweep. One look at a moving process can show anything. */
#pragma once

#include "aggregate/records.h"

GHashTable *tracked_waits_new(void);
void note_holders(struct process_state *process_state, GHashTable *thread_states);
void track_open_waits(struct process_state *process_state, const struct resolved_events *resolved,
		      GHashTable *thread_states);
