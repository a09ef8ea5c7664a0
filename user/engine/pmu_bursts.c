#include "engine/pmu_bursts.h"

#include <math.h>

/* A burst takes up to 2% of every CPU while it lasts. A line that it confirms is known for 5 s. */
static const double BURST_SECONDS = 0.1;
static const double DETAILED_GAP_SECONDS = 0.9;
static const double RATE_LIMITED_GAP_SECONDS = 3.9;

void pmu_bursts_open(struct pmu_bursts *bursts, struct pmu_events events)
{
	*bursts = (struct pmu_bursts){pmu_open(&events), 0, -INFINITY, INFINITY};
}

void pmu_bursts_close(struct pmu_bursts *bursts)
{
	g_clear_pointer(&bursts->counters, pmu_close);
}

void pmu_bursts_steer(struct pmu_bursts *bursts, const struct targets *targets, double now,
		      bool wants_detail)
{
	if (!pmu_is_on(bursts->counters))
		return;

	g_autoptr(GHashTable) pids = targets_pids(targets);
	bool is_rested = now - bursts->started_at >=
			 (wants_detail ? DETAILED_GAP_SECONDS : RATE_LIMITED_GAP_SECONDS);

	if (pmu_follow_signal(bursts->counters, now - bursts->steered_at, pids, is_rested)) {
		bursts->started_at = now;
		bursts->ends_at = now + BURST_SECONDS;
	}
	bursts->steered_at = now;
}

void pmu_bursts_collect(struct pmu_bursts *bursts, struct targets *targets, double now)
{
	if (now < bursts->ends_at)
		return;

	g_autoptr(GArray) samples = array_new(sizeof(struct memory_sample), NULL);

	pmu_end_burst(bursts->counters, samples);
	targets_add_memory_samples(targets, samples, now - bursts->started_at);
	bursts->ends_at = INFINITY;
}
