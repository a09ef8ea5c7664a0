#include "engine/plan.h"
#include "scene.h"

static struct plan plan_after(struct scene *scene, struct budget *budget, double seconds)
{
	budget_earn(budget, seconds);

	struct plan wanted = plan(scene->snapshot, budget);

	budget->saved_seconds -= wanted.futex_burst_seconds;
	budget->last_served = wanted.images[MAX_FUTEX_PROBES - 1];
	return wanted;
}

static double first_burst(struct scene *scene, double seconds)
{
	struct budget budget = budget_for(false);

	return plan_after(scene, &budget, seconds).futex_burst_seconds;
}

/* The process with the image N waits for N tenths of a second. */
static struct scene *contended_node(unsigned int processes)
{
	struct scene *scene = scene_new(2, 1);

	for (unsigned int image = 1; image <= processes; image++) {
		scene_add_process(scene, 2);
		scene->process->image = image;
		scene_contend(scene, 1, LOCK_A, 2, "append", 0.1 * image);
	}
	return scene;
}

static void check_request_state(bool is_continuous, double duty)
{
	struct scene *scene = contended_node(30);
	struct budget budget = budget_for(is_continuous);
	GRand *random = seeded_random(1);
	double armed = 0, now = 0;

	while (now < 600) {
		double step = g_rand_double_range(random, 0.01, 1);

		now += step;
		armed += plan_after(scene, &budget, step).futex_burst_seconds;
		assert_true(armed <= duty * now + 1e-9);
	}
	assert_true(armed > duty / 2 * now);
}

TEST(all_processes_together_get_five_percent_of_a_profile)
{
	check_request_state(false, 0.05);
}

TEST(all_processes_together_get_one_percent_of_a_daemon)
{
	check_request_state(true, 0.01);
}

TEST(the_worst_come_first_and_the_rest_take_turns)
{
	struct scene *scene = contended_node(15);
	struct budget budget = budget_for(true);
	g_autoptr(GHashTable) served = g_hash_table_new(NULL, NULL);

	for (int burst = 0; burst < 3; burst++) {
		struct plan wanted = plan_after(scene, &budget, 10);

		for (int place = 0; place < MAX_FUTEX_PROBES; place++) {
			if (place < MAX_FUTEX_PROBES / 2 || !burst)
				assert_int_equal(wanted.images[place], 15 - place);
			g_hash_table_add(served, NUMBER_KEY(wanted.images[place]));
		}
	}
	assert_int_equal(g_hash_table_size(served), 15);
}

TEST(a_three_second_run_gets_a_burst_at_the_mildest_contention_that_is_reported)
{
	assert_true(first_burst(contended_node(1), 1) > 0);
}

TEST(a_quiet_hour_does_not_save_up_for_a_long_burst)
{
	assert_true(first_burst(contended_node(1), 3600) <= 0.1);
}

TEST(an_overspent_budget_arms_nothing)
{
	struct budget budget = budget_for(false);

	budget.saved_seconds = -0.1;
	assert_near(plan_after(contended_node(1), &budget, 1).futex_burst_seconds, 0);
}

TEST(only_a_live_lock_that_changes_hands_is_worth_a_burst)
{
	struct scene *scene = scene_new(4, 10);

	scene_contend(scene, 1, THE_GVL, 2, "render", 9);
	scene_contend(scene, 2, LOCK_A, 1, "append", 0.01);
	scene_stick(scene, 3, LOCK_B, 4, 10);
	assert_near(first_burst(scene, 10), 0);
	scene_add_process(scene, 2);
	scene_contend(scene, 1, LOCK_A, 2, "append", 5);
	assert_true(first_burst(scene, 10) > 0);
	scene->process->exited = true;
	assert_near(first_burst(scene, 10), 0);
}

TEST(a_burst_that_cost_too_much_has_no_successor_for_a_minute)
{
	struct scene *scene = contended_node(1);
	struct budget budget = budget_for(false);

	budget_back_off(&budget);
	assert_true(plan_after(scene, &budget, 59).futex_burst_seconds <= 0);
	assert_true(plan_after(scene, &budget, 2).futex_burst_seconds > 0);
}
