/* Holds the daemon's CPU time, and its BPF programs', to a budget. Pure: the engine sheds. */
#pragma once

#include <stdbool.h>

/* The first three are parts of one CPU. */
struct governor {
	double budget;	 /* 0 for none */
	double cost;	 /* averaged over about half a minute, like the next */
	double bpf_cost; /* a part of that */
	bool is_shedding;
	double sweep_costs[2];	/* the CPU seconds of the latest sweeps */
	double bpf_debt;	/* seconds beyond the programs' part of the budget */
	bool skips;		/* the busiest processes' switches, in the coming interval */
	double skipped_seconds; /* in a row */
};

/* Of one interval, in seconds. */
struct spending {
	double length;
	double process;
	double engine; /* the part of that on the engine's thread */
	double bpf;
};

/* For this machine. */
double default_cpu_budget(void);

void governor_add(struct governor *governor, struct spending spent);

/* The whole seconds to leave between sweeps, since shedding makes a sweep no cheaper. */
double governor_sweep_seconds(const struct governor *governor);
