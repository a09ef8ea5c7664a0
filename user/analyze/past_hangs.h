/* Keeps the hangs that are over, such as a deadlock whose threads were killed, for the report. */
#pragma once

#include "analyze/finding.h"

/*
 * Adds to `past` the hangs among `old_findings` that `findings` lacks. Then adds all of `past` to
 * `findings`, closed, in place of their milder symptoms.
 *
 * An idle holder that has since let go was no orphan after all, unless the run `was_interrupted`:
 * the same Ctrl-C may have ended it.
 * Returns false if a hang that has ended found no room.
 */
bool past_hangs_update(GPtrArray *past, const GPtrArray *old_findings, GPtrArray *findings,
		       bool was_interrupted);
