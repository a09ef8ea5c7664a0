/* Sets the findings, the resources and the blamed methods of two runs side by side. */
#pragma once

#include "compare/programs.h"

/* Adds a struct difference, not yet judged, to one of `topics` for each that either run has. */
void measure_runs(const struct compared_run runs[SIDE_COUNT], const struct programs *programs,
		  GPtrArray *topics[TOPIC_COUNT]);
