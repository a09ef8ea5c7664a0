#include "scene.h"

static struct scene *starved(double stalled, double running)
{
	struct scene *scene = scene_new(3, 10);

	scene->process->facts.cpus = 1;
	scene_run(scene, 1, running);
	scene_wait(scene, 2, WAIT_CPU, stalled);
	scene_thread(scene, 2)->stalled_seconds = stalled;
	return scene;
}

static const struct finding *assert_cause(struct scene *scene, const char *cause)
{
	assert_findings(scene, "cpu_starvation");
	assert_text(evidence_text(scene_finding(scene, 0), "cause"), cause);
	return scene_finding(scene, 0);
}

TEST(the_share_and_the_floor_must_both_be_reached)
{
	assert_findings(starved(3.1, 6.9), "cpu_starvation");
	assert_findings(starved(2.9, 7.1), "");
	assert_findings(starved(2.6, 1), "cpu_starvation");
	assert_findings(starved(2.4, 1), "");
}

TEST(the_brief_delays_of_waking_are_not_starvation)
{
	struct scene *scene = starved(8, 2);

	scene_thread(scene, 2)->stalled_seconds = 0.1;
	assert_findings(scene, "");
}

TEST(it_says_whether_a_limit_is_the_cause)
{
	struct scene *scene = starved(8, 2);

	scene->process->facts.throttled_seconds = 1.1;
	assert_contains(assert_cause(scene, "cpu_limit")->summary, "CPU limit");
	scene->process->facts.throttled_seconds = 0.9;
	assert_contains(assert_cause(scene, "run_queue")->summary, "run queue");
}

TEST(its_own_threads_are_blamed_only_if_they_had_the_cpus)
{
	assert_text(names_of(assert_cause(starved(9, 9), "run_queue")->holders), "t1");
	assert_text(names_of(assert_cause(starved(9, 2), "run_queue")->holders), "");
}

TEST(a_low_average_use_does_not_prove_that_others_had_the_cpus)
{
	const struct finding *finding = assert_cause(starved(9, 2), "run_queue");

	assert_contains(finding->summary, "other processes or bursts of its own threads");
	assert_contains(finding->advice, "fewer threads at once");
}

static struct scene *bursting(double in_bursts, double otherwise, double running)
{
	struct scene *scene = starved(in_bursts + otherwise, running);

	scene->process->burst_seconds = in_bursts;
	return scene;
}

TEST(brief_bursts_on_cpus_that_are_mostly_free_do_not_count)
{
	struct scene *throttled = bursting(9, 0, 2);

	assert_findings(bursting(5, 4, 4.9), "");
	assert_findings(bursting(5, 5, 4.9), "cpu_starvation");
	assert_findings(bursting(5, 4, 5.1), "cpu_starvation");
	throttled->process->facts.throttled_seconds = 2;
	assert_cause(throttled, "cpu_limit");
}

TEST(bursts_do_not_hide_a_starved_holder)
{
	struct scene *scene = bursting(10, 0, 1);

	scene_contend(scene, 3, LOCK_A, 2, "update", 9);
	scene_lock(scene, LOCK_A)->starved_seconds = 9;
	assert_findings(scene, "cpu_starvation");
}

TEST(a_lock_behind_a_starved_holder_is_not_contended)
{
	const remote_addr locks[] = {LOCK_A, THE_GVL};

	for (size_t i = 0; i < G_N_ELEMENTS(locks); i++) {
		struct scene *scene = starved(1, 2);

		scene_contend(scene, 3, locks[i], 2, "update", 9);
		scene_lock(scene, locks[i])->starved_seconds = 7;

		const struct finding *finding = assert_cause(scene, "run_queue");

		assert_text(names_of(finding->waiters), "t2 t3");
		assert_text(names_of(finding->holders), "t2");
		assert_near(finding->lost_seconds, 8);
		assert_contains(finding->summary, "holder");
	}
}

TEST(a_lock_whose_holder_mostly_had_a_cpu_is_contended)
{
	struct scene *scene = starved(1, 2);

	scene_contend(scene, 3, LOCK_A, 2, "update", 9);
	scene_lock(scene, LOCK_A)->starved_seconds = 1;
	assert_findings(scene, "lock_contention");
}

TEST(a_long_wait_behind_a_starved_holder_is_the_same_cause)
{
	struct scene *scene = starved(5, 1);

	scene_stick(scene, 3, LOCK_A, 2, 5);
	scene_lock(scene, LOCK_A)->starved_seconds = 4.5;
	assert_findings(scene, "cpu_starvation");
}
