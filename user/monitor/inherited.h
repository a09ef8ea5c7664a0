/* The findings that an earlier daemon left open, until this one finds them again or gives up. */
#pragma once

#include "history/journal.h"

/* Each of these takes a GPtrArray of struct journal_entry, which owns them. */

/* If `finding`, which is opening, is one of them, it gets that one's id and start. */
void inherit(GPtrArray *inherited, struct finding *finding);

/*
 * Removes one that is over and returns it, or NULL. `processes` are an interval's, and the daemon
 * has watched for `seconds`.
 */
struct journal_entry *take_ended(GPtrArray *inherited, const struct snapshot *processes,
				 double seconds);
