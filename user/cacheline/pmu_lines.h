/* Confirms lines from a burst of hardware samples. Unlike the probe, they see any store. */
#pragma once

#include "cacheline/run.h"

/* What other CPUs did to a line, as far as one tick there can tell. */
struct line_traffic {
	byte_mask changed;
	uint64_t changes;
	uint64_t observed_ns;
	unsigned int proofs;
};

struct pmu_lines;

struct pmu_lines *pmu_lines_new(struct line_run *run);
void pmu_lines_free(struct pmu_lines *pmu);

void pmu_lines_update(struct pmu_lines *pmu);
/* Adds what the latest burst showed of the event's line. */
void pmu_lines_add_traffic(const struct pmu_lines *pmu, const struct line_event *event,
			   struct line_traffic *traffic);
