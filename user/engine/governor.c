#include "engine/governor.h"

#include <math.h>

/* Long enough that reading a large binary's symbols, once, sheds nothing. */
static const double AVERAGING_SECONDS = 30;
/* Shedding itself lowers the cost, so it would otherwise end at once. */
static const double RESUMING_SHARE = 0.7;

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
