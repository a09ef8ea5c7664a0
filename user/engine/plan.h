/* Decides which on-demand probes to arm. A pure function: the engine makes it so. */
#pragma once

#include "aggregate/snapshot.h"
#include "control.h"

/* One for the whole machine, since the futex tracepoints slow every system call on it. */
struct budget {
	double duty; /* the part of the time for which they may be armed */
	double min_burst_seconds;
	double saved_seconds; /* earned and not yet spent */
	uint32_t last_served; /* the image in the last place of the last burst */
};

struct plan {
	double futex_burst_seconds;	   /* 0 for none */
	uint32_t images[MAX_FUTEX_PROBES]; /* worst first; 0 after the last */
};

struct budget budget_for(bool is_continuous);

/* A quiet hour saves up for no more than one burst. */
void budget_earn(struct budget *budget, double seconds);

/* After a burst that slowed some program too much. */
void budget_back_off(struct budget *budget);

/* `recent` is the time since the last sweep. */
struct plan plan(const struct snapshot *recent, const struct budget *budget);
