/* What an interval keeps for a timeline: when each wait and hold was, and where threads idled. */
#pragma once

#include "aggregate/records.h"

struct timeline_events *timeline_events_new(void);
void timeline_events_free(struct timeline_events *timeline_events);
void timeline_events_add_span(struct process_state *process_state, const struct timed_span *timed,
			      uint64_t now);
void timeline_events_add_open_holds(struct process_state *process_state);
