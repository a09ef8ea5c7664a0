#include "engine/governor.h"

#include <math.h>

/* Long enough that reading a large binary's symbols, once, sheds nothing. */
static const double AVERAGING_SECONDS = 30;
/* Shedding itself lowers the cost, so it would otherwise end at once. */
static const double RESUMING_SHARE = 0.7;
/* The rest of the budget is for the workers, which read the threads that a sweep finds. */
static const double SWEEPS_SHARE = 0.5;
/* However small the budget, a cheaper sweep is not worth a later finding. */
static const double DEAR_SWEEP_SECONDS = 0.05;
static const double MAX_SWEEP_SECONDS = 5;

void governor_add(struct governor *governor, double cpu_seconds, double seconds)
{
	if (seconds <= 0)
		return;
	governor->cost -=
		(cpu_seconds / seconds - governor->cost) * expm1(-seconds / AVERAGING_SECONDS);
	governor->is_shedding =
		governor->budget > 0 &&
		governor->cost > governor->budget * (governor->is_shedding ? RESUMING_SHARE : 1);
}

void governor_add_sweep(struct governor *governor, double cpu_seconds)
{
	governor->sweep_costs[1] = governor->sweep_costs[0];
	governor->sweep_costs[0] = cpu_seconds;
}

double governor_sweep_seconds(const struct governor *governor)
{
	/* One dear sweep, such as the first, changes nothing. */
	double cost = fmin(governor->sweep_costs[0], governor->sweep_costs[1]);

	if (governor->budget <= 0 || cost < DEAR_SWEEP_SECONDS)
		return 1;
	return fmin(ceil(cost / (SWEEPS_SHARE * governor->budget)), MAX_SWEEP_SECONDS);
}
