/* Holds the daemon's own CPU time to a budget. Pure: the engine does the shedding. */
#pragma once

#include <stdbool.h>

/* The first two are parts of one CPU. */
struct governor {
	double budget; /* 0 for none */
	double cost;   /* averaged over about half a minute */
	bool is_shedding;
};

void governor_add(struct governor *governor, double cpu_seconds, double seconds);
