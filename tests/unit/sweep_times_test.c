#include <math.h>

#include "engine/sweep_times.h"
#include "testing.h"

static double next_sweep(struct sweep_times *times, double period)
{
	sweep_times_advance(times, times->next_at, period);
	return times->next_at;
}

TEST(each_second_has_one_sweep_and_no_part_of_it_is_left_out)
{
	struct sweep_times times = sweep_times_start();
	unsigned int by_tenth[10] = {0};

	assert_true(next_sweep(&times, 1) == 0.5 && next_sweep(&times, 1) == 1);
	for (int second = 2; second < 20000; second++) {
		double before = times.next_at, at = next_sweep(&times, 1);

		assert_true(fabs(at - before - 1) <= SWEEP_JITTER_SECONDS + 1e-6);
		assert_true(fabs(at - second - 0.5) <= 0.5 + 1e-6);
		by_tenth[(int)(at * 10) % 10]++;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(by_tenth); i++)
		assert_in_range(by_tenth[i], 1000, 3000);
}

TEST(a_longer_period_is_kept_and_missed_sweeps_are_not_made_up)
{
	struct sweep_times times = sweep_times_start();

	sweep_times_advance(&times, 100, 1);
	assert_true(times.next_at > 100 && times.next_at <= 101 + SWEEP_JITTER_SECONDS);

	double before = times.next_at;

	assert_true(fabs(next_sweep(&times, 5) - before - 5) <= SWEEP_JITTER_SECONDS + 1e-6);
}
