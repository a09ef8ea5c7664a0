/* What the threads did when they were not in trouble, for the text and the HTML report. */
#pragma once

#include "aggregate/snapshot.h"

/* A GArray of struct fold, by method: the few in which threads ran, or were blocked, the longest.
 */
GArray *top_running_methods(const struct snapshot *snapshot);
GArray *top_blocked_methods(const struct snapshot *snapshot);

/* "Memory    41 MiB   90,000 objects   GC 3 minor, 0 major". NULL if no heap was read. */
char *describe_heap(const struct snapshot *snapshot);
