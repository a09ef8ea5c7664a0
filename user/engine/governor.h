/* Holds the daemon's own CPU time to a budget. Pure: the engine does the shedding. */
#pragma once

#include <stdbool.h>

/* The first two are parts of one CPU. */
struct governor {
	double budget; /* 0 for none */
	double cost;   /* averaged over about half a minute */
	bool is_shedding;
	double sweep_costs[2]; /* the CPU seconds of the latest sweeps */
};

void governor_add(struct governor *governor, double cpu_seconds, double seconds);

/* `cpu_seconds` went into one sweep and its interval, whatever the time since the one before. */
void governor_add_sweep(struct governor *governor, double cpu_seconds);

/* The whole seconds to leave between sweeps, since shedding makes a sweep no cheaper. */
double governor_sweep_seconds(const struct governor *governor);
