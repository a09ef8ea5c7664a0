#include "capture/pmu_events.h"

/* arm64's precise samples (SPE) are not read, so the search for cache lines has only the tick. */
struct pmu_events pmu_events_for(const char *model, const char *devices)
{
	(void)model;
	(void)devices;
	return (struct pmu_events){0};
}
