#include "engine/governor.h"
#include "testing.h"

static bool sheds_after(struct governor *governor, double cost, int seconds)
{
	for (int i = 0; i < seconds; i++)
		governor_add(governor, cost, 1);
	return governor->is_shedding;
}

TEST(a_brief_peak_sheds_nothing_and_a_lasting_cost_does)
{
	struct governor governor = {.budget = 0.1};

	assert_false(sheds_after(&governor, 1, 2));
	assert_false(sheds_after(&governor, 0.09, 300));
	assert_true(sheds_after(&governor, 0.2, 10));
}

TEST(shedding_ends_only_well_under_the_budget)
{
	struct governor governor = {.budget = 0.1};

	assert_true(sheds_after(&governor, 0.2, 60));
	assert_true(sheds_after(&governor, 0.08, 300));
	assert_false(sheds_after(&governor, 0.06, 60));
}

TEST(a_profile_has_no_budget)
{
	assert_false(sheds_after(&(struct governor){0}, 2, 300));
}

static double sweep_seconds_after(struct governor *governor, double cpu_seconds)
{
	governor_add_sweep(governor, cpu_seconds);
	return governor_sweep_seconds(governor);
}

TEST(dear_sweeps_are_spaced_to_fit_the_budget)
{
	struct governor governor = {.budget = 0.1};

	assert_near(sweep_seconds_after(&governor, 0.14), 1);
	assert_near(sweep_seconds_after(&governor, 0.14), 3);
	assert_near(sweep_seconds_after(&governor, 9), 3);
	assert_near(sweep_seconds_after(&governor, 9), 5);
	assert_near(sweep_seconds_after(&governor, 0.01), 1);
}

TEST(cheap_sweeps_are_never_spaced)
{
	struct governor governor = {.budget = 0.0001};

	governor_add_sweep(&governor, 0.01);
	assert_near(sweep_seconds_after(&governor, 0.01), 1);
}
