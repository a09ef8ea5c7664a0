/* Paces the bursts of hardware samples. Times are seconds on the engine's clock. */
#pragma once

#include "capture/pmu.h"
#include "engine/targets.h"

struct pmu_bursts {
	struct pmu *counters;
	double steered_at;
	double started_at; /* the latest */
	double ends_at;	   /* infinite while there is none */
};

void pmu_bursts_open(struct pmu_bursts *bursts, struct pmu_events events);
void pmu_bursts_close(struct pmu_bursts *bursts);

/* Call after each interval. Starts a burst if the signal gives a reason, and none is recent. */
void pmu_bursts_steer(struct pmu_bursts *bursts, const struct targets *targets, double now,
		      bool wants_detail);

/* Ends a burst whose time is up, and gives its samples to their processes. */
void pmu_bursts_collect(struct pmu_bursts *bursts, struct targets *targets, double now);
