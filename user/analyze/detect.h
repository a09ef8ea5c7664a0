/* Finds the roots of a snapshot's wait graph, and gives each one finding. Pure functions. */
#pragma once

#include "analyze/options.h"

/* A GPtrArray of struct finding, worst first. */
GPtrArray *detect(const struct snapshot *snapshot, const struct detect_options *options);

/* All that is found among a GPtrArray of struct process_snapshot: proven or not, ignored or not. */
GPtrArray *detect_all(const GPtrArray *processes, const struct detect_options *options);
