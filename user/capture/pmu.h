/* Hardware counters on every CPU: a slow signal of who moves cache lines, and bursts that say
 * where. */
#pragma once

#include "capture/pmu_events.h"

struct pmu;

/* Starts the signal, and tries the on-demand probe. It is never NULL: see pmu_is_on and
 * pmu_problem. */
struct pmu *pmu_open(const struct pmu_events *events);
void pmu_close(struct pmu *pmu);

bool pmu_is_on(const struct pmu *pmu);

/* The errno with which perf last refused counters that this machine has; or 0. */
int pmu_problem(const struct pmu *pmu);

/* Starts a burst if a process has moved many lines in the `seconds` since the last call. */
bool pmu_follow_signal(struct pmu *pmu, double seconds, GHashTable *watched_pids, bool may_start);

/* Ends it, and appends a struct memory_sample for each of its samples, of whatever process. */
void pmu_end_burst(struct pmu *pmu, GArray *samples);
