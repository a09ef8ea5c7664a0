/* lock_contention and gvl_contention, which share their thresholds and their blame. */
#include "scene.h"

static struct scene *contended(remote_addr lock, double run_seconds, double lost, double running)
{
	struct scene *scene = scene_new(4, run_seconds);

	scene_contend(scene, 1, lock, 2, "rebuild@src/index.c:12", lost);
	scene_run(scene, 2, running / 2);
	scene_run(scene, 3, running / 2);
	return scene;
}

TEST(the_share_must_reach_a_tenth)
{
	assert_findings(contended(LOCK_A, 10, 2.1, 17.9), "lock_contention");
	assert_findings(contended(LOCK_A, 10, 1.9, 18.1), "");
	assert_findings(contended(THE_GVL, 10, 2.1, 17.9), "gvl_contention");
	assert_findings(contended(THE_GVL, 10, 1.9, 18.1), "");
}

TEST(a_nearly_idle_process_raises_nothing)
{
	assert_findings(contended(LOCK_A, 3, 0.55, 0.1), "lock_contention");
	assert_findings(contended(LOCK_A, 3, 0.45, 0.1), "");
	assert_findings(contended(THE_GVL, 3, 0.45, 0.1), "");
}

TEST(the_floor_grows_with_the_run)
{
	assert_findings(contended(LOCK_A, 100, 10.5, 1), "lock_contention");
	assert_findings(contended(LOCK_A, 100, 9.5, 1), "");
	assert_findings(contended(THE_GVL, 100, 9.5, 1), "");
}

TEST(io_dilutes_a_share_and_idleness_does_not)
{
	struct scene *scene = contended(LOCK_A, 10, 2.1, 17.9);

	scene_wait(scene, 4, WAIT_IDLE, 7);
	assert_findings(scene, "lock_contention");
	scene_wait(scene, 4, WAIT_IO, 3);
	assert_findings(scene, "");
}

TEST(the_share_is_of_one_lock)
{
	struct scene *scene = contended(LOCK_A, 10, 1.5, 17);

	scene_contend(scene, 4, LOCK_B, 2, "rebuild", 1.5);
	assert_findings(scene, "");
}

TEST(the_lock_must_keep_changing_hands)
{
	struct scene *scene = contended(LOCK_A, 10, 3, 1);

	scene_lock(scene, LOCK_A)->waits = 4;
	assert_findings(scene, "");
	scene_lock(scene, LOCK_A)->waits = 5;
	assert_findings(scene, "lock_contention");
}

TEST(the_summary_names_the_lock_the_culprit_and_the_cost)
{
	struct scene *scene = contended(LOCK_A, 10, 6, 2);

	assert_findings(scene, "lock_contention");
	assert_contains(scene_finding(scene, 0)->summary, "a_lock");
	assert_contains(scene_finding(scene, 0)->summary, "rebuild");
	assert_contains(scene_finding(scene, 0)->summary, "6.0 s (75%");
}

TEST(a_hog_with_200_stacks_is_one_line_of_blame)
{
	struct scene *scene = scene_new(4, 10);

	scene_contend(scene, 1, THE_GVL, 4, "Ping#call@app/ping.rb:3", 2);
	for (int line = 1; line <= 200; line++)
		scene_contend(scene, 1, THE_GVL, 2 + line % 2,
			      text_of("~Array#each < +JSON.dump < Report#build@app/report.rb:%d < "
				      "App#call@app/app.rb:9",
				      line),
			      0.03);
	assert_findings(scene, "gvl_contention");

	const struct finding *finding = scene_finding(scene, 0);
	const struct blame *blame = &g_array_index(finding->blame, struct blame, 0);

	assert_int_equal(finding->holders->len, 201);
	assert_text(participant_at(finding->holders, 0)->actor.thread->name, "t4");
	assert_int_equal(finding->blame->len, 2);
	assert_text(blame[0].frame->function, "Report#build");
	assert_near(blame[0].seconds, 6);
	assert_near(blame[1].seconds, 2);
	assert_contains(finding->advice, "Report#build");
}

TEST(with_no_hog_the_advice_names_no_method)
{
	struct scene *scene = scene_new(2, 10);

	for (int i = 0; i < 10; i++)
		scene_contend(scene, 1, THE_GVL, 2, text_of("Page#show%d", i), 0.5);
	assert_findings(scene, "gvl_contention");
	assert_lacks(scene_finding(scene, 0)->advice, "Page#show");
}

TEST(a_mutex_behind_the_gvl_is_a_symptom)
{
	struct scene *scene = contended(THE_GVL, 10, 8, 10);

	scene_contend(scene, 4, LOCK_A, 1, "Cache#fetch", 6);
	scene_lock(scene, LOCK_A)->behind_gvl_seconds = 3.1;
	assert_findings(scene, "gvl_contention");
	scene_lock(scene, LOCK_A)->behind_gvl_seconds = 2.9;
	assert_findings(scene, "gvl_contention lock_contention");
	scene_lock(scene, LOCK_A)->starved_seconds = 1;
	assert_findings(scene, "gvl_contention");
}

TEST(the_waiting_behind_a_mutex_counts_for_the_gvl)
{
	struct scene *scene = contended(THE_GVL, 10, 0.8, 10);

	scene_contend(scene, 4, LOCK_A, 1, "Cache#fetch", 6);
	scene_lock(scene, LOCK_A)->behind_gvl_seconds = 4;
	assert_findings(scene, "gvl_contention");
	scene_lock(scene, LOCK_A)->behind_gvl_seconds = 2;
	assert_findings(scene, "lock_contention");
}

TEST(a_mutex_behind_a_gvl_that_is_no_trouble_is_none_either)
{
	struct scene *scene = contended(THE_GVL, 10, 3, 5);

	scene_lock(scene, THE_GVL)->brief_seconds = 3;
	scene_contend(scene, 4, LOCK_A, 1, "Logger#write", 2);
	assert_findings(scene, "lock_contention");
	scene_lock(scene, LOCK_A)->behind_gvl_seconds = 1.4;
	assert_findings(scene, "");
}

TEST(a_gvl_whose_holders_were_not_seen_is_not_said_to_have_no_hog)
{
	struct scene *scene = contended(THE_GVL, 10, 8, 10);

	g_array_set_size(scene_lock(scene, THE_GVL)->holders, 0);
	assert_findings(scene, "gvl_contention");
	assert_contains(scene_finding(scene, 0)->advice, "was not seen");
}

static struct scene *mostly_brief(remote_addr lock, double lasting, double running)
{
	struct scene *scene = contended(lock, 10, 9 + lasting, running);

	scene_lock(scene, lock)->brief_seconds = 9;
	scene_lock(scene, lock)->brief_waits = 4500;
	scene_lock(scene, lock)->waits += 4500;
	return scene;
}

TEST(brief_waits_for_a_gvl_that_is_mostly_free_do_not_count)
{
	struct scene *held_asleep = mostly_brief(THE_GVL, 0, 1);

	assert_findings(mostly_brief(THE_GVL, 1, 3.9), "");
	assert_findings(mostly_brief(THE_GVL, 2, 3.9), "gvl_contention");
	assert_findings(mostly_brief(THE_GVL, 1, 7.4), "");
	assert_findings(mostly_brief(THE_GVL, 1, 7.6), "gvl_contention");
	assert_findings(mostly_brief(LOCK_A, 1, 3.9), "lock_contention");
	scene_lock(held_asleep, THE_GVL)->blocked_holder_seconds = 5;
	assert_findings(held_asleep, "gvl_contention");
}

TEST(brief_waits_for_a_busy_gvl_count_only_if_its_queue_is_seldom_empty)
{
	struct scene *scene = contended(THE_GVL, 10, 2.6, 8);

	scene_lock(scene, THE_GVL)->waits = scene_lock(scene, THE_GVL)->brief_waits = 850;
	scene_lock(scene, THE_GVL)->brief_seconds = 2.6;
	assert_findings(scene, "");
}

TEST(a_method_behind_brief_waits_is_not_said_to_run_for_long)
{
	struct scene *brief = mostly_brief(THE_GVL, 1, 9), *lasting = mostly_brief(THE_GVL, 10, 9);

	assert_findings(brief, "gvl_contention");
	assert_lacks(scene_finding(brief, 0)->advice, "long stretches");
	assert_findings(lasting, "gvl_contention");
	assert_contains(scene_finding(lasting, 0)->advice, "long stretches");
}

TEST(a_lock_behind_another_is_not_counted_again_with_its_namesakes)
{
	struct scene *scene = scene_new(4, 10);

	scene_contend(scene, 1, LOCK_A, 4, "rebuild", 9);
	scene_contend(scene, 2, LOCK_B, 4, "flush", 8);
	scene_contend(scene, 3, LOCK_C, 1, "update", 7);
	scene_lock(scene, LOCK_C)->identity.name[0] = 'b';
	scene_lock(scene, LOCK_C)->hold_activity = ACTIVITY_LOCKING;
	scene_lock(scene, LOCK_C)->inner_lock = LOCK_A;
	assert_findings(scene, "lock_contention lock_contention");
	assert_contains(scene_finding(scene, 0)->summary, "costs others 7");
	assert_contains(scene_finding(scene, 1)->summary, "1 thread lost 8");
}

TEST(a_lock_costs_nothing_while_its_own_job_queues_for_longer_for_the_cpus)
{
	struct scene *scene = contended(LOCK_A, 10, 8, 20);

	scene_lock(scene, LOCK_A)->hold_activity = ACTIVITY_RUNNING;
	scene->process->cpu_split.behind_own_job = 7;
	assert_findings(scene, "lock_contention");
	scene->process->cpu_split.behind_own_job = 9;
	assert_findings(scene, "");
	/* A holder that sleeps would be as slow with any number of CPUs. */
	scene_lock(scene, LOCK_A)->hold_activity = ACTIVITY_SLEEPING;
	assert_findings(scene, "lock_contention");
}
