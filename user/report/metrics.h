/* The Prometheus text format. The names are a promise: add to them, but never rename one. */
#pragma once

#include "analyze/finding.h"
#include "process/status.h"
#include "report/samples.h"

/* What a finding is about, for its alert. Each is a GRefString, and all are NULL for no finding. */
struct finding_names {
	uint32_t id;
	char *subject;
	char *holder;
	char *holder_pod; /* NAMESPACE/NAME, if that is another pod */
	char *function;
};

/* Each is the largest of any one process. */
enum memory_gauge {
	GAUGE_RESIDENT_BYTES,
	GAUGE_LIVE_SLOTS,
	GAUGE_OLD_OBJECTS,
	GAUGE_HEAP_PAGES,
	GAUGE_MALLOC_INCREASE,
	GAUGE_OLD_MALLOC_INCREASE,
	MEMORY_GAUGE_COUNT,
};

/* The processes with equal labels. */
struct workload {
	struct workload_labels labels;
	double running_seconds;
	double wait_seconds[WAIT_KIND_COUNT];
	struct durations durations[WAIT_KIND_COUNT];
	double line_seconds[SHARING_COUNT];
	uint64_t gc_runs[GENERATION_COUNT];
	double gc_seconds;
	uint64_t findings[FINDING_KIND_COUNT];
	/* Of the worst finding that is open, else of the last. */
	struct finding_names names[FINDING_KIND_COUNT];

	/* At the latest sweep. */
	struct workload_gauges {
		struct waiting waiting[WAIT_KIND_COUNT];
		uint64_t memory[MEMORY_GAUGE_COUNT];
		unsigned int threads;
		unsigned int processes[ANALYSIS_COUNT];
		unsigned int open_findings[FINDING_KIND_COUNT];
	} now;
};

/* About waitwho itself. */
struct own_metrics {
	bool has_tick;
	bool has_futex;
	bool has_pmu;
	bool names_findings;
	uint64_t lost_events;
	uint64_t lost_log_lines;
	uint64_t failed_history_writes;
	size_t history_bytes;
	double history_starts_at; /* in seconds since 1970 */
	unsigned int unreported_findings;
	unsigned int watched_processes;
	double probing_seconds;
	double cpu_cost; /* in CPUs, like the next */
	double cpu_budget;
	bool is_shedding;
	double swept_at; /* in seconds since 1970, like `started_at`; 0 before the first */
	double started_at;
};

#define METRICS_MEDIA_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* `workloads` is a GArray of struct workload. */
void write_metrics(const GArray *workloads, const struct own_metrics *own,
		   const struct resource_use *use, GString *out);
