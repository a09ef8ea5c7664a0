/*
 * A process's events over one or more intervals, made shorter. Every sum is kept. Left out are the
 * order within that time, and the stacks and the last digits of idle waits.
 */
#pragma once

#include "recording/recorder.h"

struct summary;

struct summary *summary_new(void);
void summary_free(void *summary);

/* False if the update has what only its own events can say, such as an exit or an exec. */
bool can_summarize(const struct update *update);

/* For such an update: false if it cannot join those that the summary has. */
bool summary_has_room(const struct summary *summary, const struct update *update);
void summary_add(struct summary *summary, const struct update *update);

/* Call once. The summary must last until the recorder's interval ends. */
void summary_record(struct summary *summary, struct recorder *recorder);
