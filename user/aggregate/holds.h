/* Notes what each lock's holders were doing while others waited. It draws no conclusion. */
#pragma once

#include "aggregate/records.h"

/*
 * Call once the resolved events' waits are in the interval's totals. `thread_states` has their
 * struct thread_state, by thread.
 */
void note_holds(struct process_state *process_state, const struct resolved_events *resolved,
		GHashTable *thread_states);
