#include "engine/sweep_times.h"

#include <glib.h>
#include <math.h>

/* Early, so that even a short run gets an on-demand probe and two sweeps that can agree. */
static const double SECOND_SWEEP_SECONDS = 0.25;

struct sweep_times sweep_times_start(void)
{
	return (struct sweep_times){.next_at = SECOND_SWEEP_SECONDS};
}

/* It turns back at either end, so that every part of the second is as likely in the long run. */
static double next_offset(double offset)
{
	double moved =
		fabs(offset + g_random_double_range(-SWEEP_JITTER_SECONDS, SWEEP_JITTER_SECONDS));

	return moved < 1 ? moved : 2 - moved;
}

void sweep_times_advance(struct sweep_times *times, double now, double period)
{
	while (times->next_at <= now) {
		double offset = times->next_at < 1 ? 0 : next_offset(times->offset);

		times->next_at += MIN(times->next_at, period) + offset - times->offset;
		times->offset = offset;
	}
}
