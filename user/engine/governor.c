#include "engine/governor.h"

#include <math.h>
#include <unistd.h>

/* Long enough that reading a large binary's symbols, once, sheds nothing. */
static const double AVERAGING_SECONDS = 30;
/* Shedding itself lowers the cost, so it would otherwise end at once. */
static const double RESUMING_SHARE = 0.5;
/*
 * Of the budget, while it sheds: among thousands of threads, the programs cost a quarter more than
 * their estimate. The process and the programs may each have half of that.
 */
static const double AIMED_SHARE = 0.7;
/* Until then, the engine's thread alone may take this much. */
static const double SWEEPS_SHARE = 0.5;
/* However small the budget, a cheaper sweep is not worth a later finding. */
static const double DEAR_SWEEP_SECONDS = 0.03;
static const double MAX_SWEEP_SECONDS = 5;
/* So each window of the daemon has some intervals in which it saw every switch. */
static const double MAX_SKIPPED_SECONDS = 8;

/* Several times a large node's cost. The programs' part grows with the machine's switches. */
static const double BUDGET_FOR_EACH_CPU = 0.02, MIN_DEFAULT_BUDGET = 0.1;

double default_cpu_budget(void)
{
	return fmax(BUDGET_FOR_EACH_CPU * (double)sysconf(_SC_NPROCESSORS_ONLN),
		    MIN_DEFAULT_BUDGET);
}

/* What the other side leaves. */
static double allowance(const struct governor *governor, double others_cost)
{
	return fmax(AIMED_SHARE * governor->budget - others_cost,
		    AIMED_SHARE * governor->budget / 2);
}

static void plan_skipping(struct governor *governor, struct spending spent)
{
	double allowed = allowance(governor, governor->cost - governor->bpf_cost) * spent.length;

	governor->bpf_debt =
		governor->is_shedding
			? fmin(fmax(governor->bpf_debt + spent.bpf - allowed, -allowed),
			       MAX_SKIPPED_SECONDS * governor->budget)
			: 0;
	governor->skipped_seconds = governor->skips ? governor->skipped_seconds + spent.length : 0;
	governor->skips = governor->bpf_debt > 0 && governor->skipped_seconds < MAX_SKIPPED_SECONDS;
}

void governor_add(struct governor *governor, struct spending spent)
{
	if (spent.length <= 0)
		return;

	double weight = -expm1(-spent.length / AVERAGING_SECONDS);

	governor->cost += weight * ((spent.process + spent.bpf) / spent.length - governor->cost);
	governor->bpf_cost += weight * (spent.bpf / spent.length - governor->bpf_cost);
	governor->is_shedding =
		governor->budget > 0 &&
		governor->cost > governor->budget * (governor->is_shedding ? RESUMING_SHARE : 1);
	governor->sweep_costs[1] = governor->sweep_costs[0];
	governor->sweep_costs[0] = governor->is_shedding ? spent.process : spent.engine;
	plan_skipping(governor, spent);
}

double governor_sweep_seconds(const struct governor *governor)
{
	/* One dear sweep, such as the first, changes nothing. */
	double cost = fmin(governor->sweep_costs[0], governor->sweep_costs[1]);
	double allowed = governor->is_shedding ? allowance(governor, governor->bpf_cost)
					       : SWEEPS_SHARE * governor->budget;

	if (governor->budget <= 0 || cost < DEAR_SWEEP_SECONDS)
		return 1;
	return fmin(ceil(cost / allowed), MAX_SWEEP_SECONDS);
}
