/*
 * One process's sums over a stretch of time. A process state gives one for each sweep, and they add
 * up: to a profile, or to a sliding window. Only the engine's thread uses them.
 */
#pragma once

#include "base/base.h"

struct totals;

/* It keeps at most `max_stacks` pairs of a thread and a stack; further time has no stack. */
struct totals *totals_new(size_t max_stacks);
void totals_free(void *totals);

/* `more` must be the later of the two. */
void totals_add(struct totals *totals, const struct totals *more);

/* True if no thread of the process was alive in its time. */
bool totals_is_empty(const struct totals *totals);
bool totals_has_locks(const struct totals *totals);
