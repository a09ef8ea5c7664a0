#include "engine/governor.h"
#include "testing.h"

static bool sheds_after(struct governor *governor, double cost, int seconds)
{
	for (int i = 0; i < seconds; i++)
		governor_add(governor, (struct spending){1, .process = cost});
	return governor->is_shedding;
}

TEST(a_brief_peak_sheds_nothing_and_a_lasting_cost_does)
{
	struct governor governor = {.budget = 0.1};

	assert_false(sheds_after(&governor, 1, 2));
	assert_false(sheds_after(&governor, 0.09, 300));
	assert_true(sheds_after(&governor, 0.2, 10));
	assert_false(governor.skips);
}

TEST(shedding_ends_only_well_under_the_budget)
{
	struct governor governor = {.budget = 0.1};

	assert_true(sheds_after(&governor, 0.2, 60));
	assert_true(sheds_after(&governor, 0.08, 300));
	assert_false(sheds_after(&governor, 0.04, 90));
}

TEST(a_profile_has_no_budget)
{
	assert_false(sheds_after(&(struct governor){0}, 2, 300));
}

static double sweep_seconds_after(struct governor *governor, double cpu_seconds)
{
	governor_add(governor, (struct spending){1, cpu_seconds, .engine = cpu_seconds});
	return governor_sweep_seconds(governor);
}

TEST(dear_sweeps_are_spaced_at_once)
{
	struct governor governor = {.budget = 0.1};

	assert_near(sweep_seconds_after(&governor, 0.14), 1);
	assert_near(sweep_seconds_after(&governor, 0.14), 3);
	assert_near(sweep_seconds_after(&governor, 0.9), 3);
	assert_near(sweep_seconds_after(&governor, 0.9), 5);
	assert_near(sweep_seconds_after(&governor, 0.01), 1);
}

TEST(cheap_sweeps_are_never_spaced)
{
	struct governor governor = {.budget = 0.0001};

	sweep_seconds_after(&governor, 0.01);
	assert_near(sweep_seconds_after(&governor, 0.01), 1);
}

struct machine {
	double sweep_seconds; /* of the workers' CPU */
	double bpf, skipping_bpf;
};

/* The mean cost after the first minutes, and the longest time for which no switch was seen. */
static double cost_of(struct machine machine, double *longest_skip)
{
	struct governor governor = {.budget = 0.1};
	double seconds = 0, spent = 0, skipped = 0;

	*longest_skip = 0;
	for (int sweep = 0; sweep < 1000; sweep++) {
		double length = governor_sweep_seconds(&governor);
		double bpf = length * (governor.skips ? machine.skipping_bpf : machine.bpf);

		skipped = governor.skips ? skipped + length : 0;
		*longest_skip = MAX(*longest_skip, skipped);
		governor_add(&governor, (struct spending){length, machine.sweep_seconds, 0, bpf});
		seconds += sweep < 200 ? 0 : length;
		spent += sweep < 200 ? 0 : machine.sweep_seconds + bpf;
	}
	return spent / seconds;
}

TEST(the_budget_holds_for_the_workers_the_programs_and_both)
{
	const struct machine machines[] = {
		{0.23, 0.001, 0.001}, {0.002, 0.2, 0.04}, {0.15, 0.11, 0.03}};
	double longest_skip;

	for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
		double cost = cost_of(machines[i], &longest_skip);

		assert_true(cost > 0.05 && cost <= 0.1);
	}
}

TEST(nothing_is_skipped_within_the_budget)
{
	double longest_skip;

	cost_of((struct machine){0.02, 0.07, 0.01}, &longest_skip);
	assert_near(longest_skip, 0);
}

TEST(every_window_has_some_switches_however_much_they_cost)
{
	double longest_skip;

	cost_of((struct machine){0.5, 3, 1}, &longest_skip);
	assert_true(longest_skip > 0 && longest_skip <= 15);
}
