/* The hardware events that show cache lines changing hands, for the processor at hand. */
#pragma once

#include "capture/perf_records.h"

#define MAX_PMU_EVENTS 3
#define PMU_DEVICES "/sys/bus/event_source/devices"

struct pmu_event {
	struct perf_event_attr attributes;
	enum sample_meaning meaning;
};

struct pmu_event_set {
	struct pmu_event events[MAX_PMU_EVENTS];
	unsigned int count;
};

struct pmu_events {
	struct pmu_event_set signal;	  /* always on: a rare sample that says only whose it was */
	struct pmu_event_set futex_probe; /* precise, with data addresses */
};

/*
 * `model` is libpfm4's name for a processor, or NULL for this one; `devices` is PMU_DEVICES.
 * Both sets are empty unless both can be had.
 */
struct pmu_events pmu_events_for(const char *model, const char *devices);
