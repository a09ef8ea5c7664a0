/* What the daemon makes of the intervals: findings over time, metrics, and cumulative stacks. */
#pragma once

#include "aggregate/interval.h"
#include "analyze/detect.h"
#include "history/history.h"
#include "report/metrics.h"
#include "report/overview.h"

/* The state after one interval. Immutable and counted, so any thread may keep it. */
struct status {
	GArray *workloads; /* struct workload */
	struct overview overview;
	GPtrArray *open_findings; /* struct finding, worst first */
	/* Of those that an earlier daemon left open, then of those that closed lately, latest
	 * first. */
	GPtrArray *lines;
	struct own_metrics own;
	double taken_at; /* by monotonic_seconds() */
	GBytes *findings_json;
};

/* Written at the first call, so that many slow readers share one copy. */
GBytes *status_findings_json(struct status *status);

struct status *status_ref(struct status *status);
void status_unref(struct status *status);

/* Only the engine's thread uses it. */
struct monitor;

/*
 * `log`, which may be NULL, is given a line, a GRefString, as each finding opens and closes.
 * `options` and `history` must outlive it.
 */
struct monitor *monitor_new(const struct detect_options *options, struct history *history,
			    void (*log)(void *context, char *line), void *context);
void monitor_free(struct monitor *monitor);

/* The interval must have its events. */
void monitor_add(struct monitor *monitor, const struct interval *interval);

struct status *monitor_status(const struct monitor *monitor, struct own_metrics own);

/* The processes of the latest interval. */
const struct snapshot *monitor_processes(const struct monitor *monitor);

/* The cumulative samples, unmerged, of `pids` and their descendants; of all, if there are none. */
GArray *monitor_samples(const struct monitor *monitor, enum view view, const GArray *pids);
