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

static const char *cpu_bound_note(struct scene *scene)
{
	const GPtrArray *notes = scene_judge(scene)->cpu_bound;

	return notes->len ? notes->pdata[0] : "";
}

TEST(work_that_fills_its_cpus_by_itself_is_cpu_bound_unless_it_has_a_limit)
{
	struct scene *scene = starved(9, 9);

	scene->process->cpu_split = (struct cpu_split){7.6, 2.4};
	assert_findings(scene, "");
	assert_contains(cpu_bound_note(scene), "app (pid 4242) is CPU-bound");
	scene->process->cpu_split = (struct cpu_split){7.4, 2.6};
	assert_text(names_of(assert_cause(scene, "run_queue")->holders), "");
	assert_text(cpu_bound_note(scene), "");
	scene->process->cpu_split = (struct cpu_split){.behind_own_job = 9};
	scene->process->facts.throttled_seconds = 2;
	assert_text(names_of(assert_cause(scene, "cpu_limit")->holders), "t1");
}

static struct process_snapshot *add_starved(struct scene *scene, double stalled)
{
	scene_add_process(scene, 1);
	scene_wait(scene, 1, WAIT_CPU, stalled);
	scene_thread(scene, 1)->stalled_seconds = stalled;
	scene->process->cpu_split.behind_others = stalled;
	return scene->process;
}

TEST(one_run_queue_is_one_finding_about_all_that_it_hits)
{
	struct scene *scene = scene_new(1, 10);

	add_starved(scene, 5);
	add_starved(scene, 9)->facts.title = g_strdup("Redis");

	const struct finding *finding = assert_cause(scene, "run_queue");
	const GArray *verdicts = scene_judge(scene)->of_processes;

	assert_int_equal(finding->process->pid, FIRST_PID + 2);
	assert_int_equal(participant_at(finding->waiters, 1)->actor.process->pid, FIRST_PID + 1);
	assert_near(finding->lost_seconds, 14);
	assert_contains(finding->summary, "It hits 2 processes");
	assert_contains(finding->summary, "Redis (pid ");
	for (guint i = 0; i < verdicts->len; i++)
		assert_int_equal(g_array_index(verdicts, struct judgement, i).verdict,
				 i ? VERDICT_TROUBLE : VERDICT_HEALTHY);
}

TEST(each_cgroups_limit_is_one_finding)
{
	struct scene *scene = scene_new(1, 10);

	for (int i = 0; i < 4; i++) {
		add_starved(scene, 5)->facts.cpu_limit = 1 + i % 2;
		scene->process->facts.throttled_seconds = 3;
	}
	assert_findings(scene, "cpu_starvation cpu_starvation");
	assert_int_equal(scene_finding(scene, 0)->processes->len, 2);
	assert_int_not_equal(scene_finding(scene, 0)->key, scene_finding(scene, 1)->key);
}

TEST(a_job_of_many_brief_processes_is_judged_as_a_whole_and_shares_its_limit)
{
	struct scene *scene = scene_new(1, 10);
	struct process_snapshot *leader = scene->process;

	for (int i = 0; i < 20; i++)
		add_starved(scene, 0.2)->job = leader->id;
	assert_int_equal(assert_cause(scene, "run_queue")->processes->len, 20);
	leader->facts.throttled_seconds = 3;
	assert_cause(scene, "cpu_limit");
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
		scene_lock(scene, locks[i])->waits = 1000;
		scene_lock(scene, locks[i])->starved_seconds = 8;

		const struct finding *finding = assert_cause(scene, "run_queue");

		assert_text(names_of(finding->waiters), "t2 t3");
		assert_text(names_of(finding->holders), "t2");
		assert_near(finding->lost_seconds, 9);
		assert_contains(finding->summary, "holder");
	}
}

TEST(a_busy_machine_hides_no_hog_and_makes_none)
{
	struct scene *scene = starved(9, 1);

	scene_contend(scene, 3, THE_GVL, 2, "Report#build", 20);
	scene_lock(scene, THE_GVL)->starved_seconds = 18.5;
	assert_findings(scene, "gvl_contention cpu_starvation");
	assert_contains(scene_finding(scene, 0)->summary, "Report#build");
	assert_near(scene_finding(scene, 1)->lost_seconds, 9);
	/* With a CPU, each of these waits would have taken 2 ms. */
	scene_lock(scene, THE_GVL)->waits = 1000;
	assert_findings(scene, "cpu_starvation");
	/* Unless a few of them were long, behind a hog that runs only now and then. */
	scene_lock(scene, THE_GVL)->durations.counts[duration_bucket(300000000)] = 45;
	assert_findings(scene, "gvl_contention cpu_starvation");
	assert_contains(scene_finding(scene, 1)->summary, "lengthens the waits for the");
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
	struct open_wait *wait = scene_stick(scene, 3, LOCK_A, 2, 5);

	scene_lock(scene, LOCK_A)->starved_seconds = 4.5;
	assert_findings(scene, "cpu_starvation long_wait");
	wait->holder_activity = ACTIVITY_RUNNING;
	assert_findings(scene, "cpu_starvation");
}
