#include "scene.h"

#define READ "~read < fetch@app.c:7"

static const char *verdict_of(struct scene *scene)
{
	scene_detect(scene);
	return verdict_name(scene_judge(scene)->whole.verdict);
}

static const char *reason(const struct scene *scene, guint index)
{
	const GPtrArray *reasons = scene_judge(scene)->whole.reasons;

	assert_true(index < reasons->len);
	return reasons->pdata[index];
}

static void block(struct scene *scene, thread_id thread, double age_seconds)
{
	GArray **waits = &scene->process->facts.lasting_waits;

	*waits = *waits ?: activities_new();
	activities_add(*waits, &(struct thread_activity){
				       thread, stack_of(READ), FRAME_ACTIVITY_SOCKET,
				       (char *)"10.0.0.7:80", .age_seconds = age_seconds});
}

TEST(the_whole_is_its_worst_process_and_only_the_unsure_have_reasons)
{
	struct scene *scene = scene_new(2, 10);

	assert_text(verdict_of(scene), "healthy");
	scene_add_process(scene, 2);
	process_facts_blind_spot(&scene->process->facts, "Look.", "It is dark.");
	assert_text(verdict_of(scene), "unsure");
	assert_text(reason(scene, 0), "Pid 4243 (app): It is dark. Look.");
	scene_add_process(scene, 2);
	scene_stick(scene, 1, LOCK_A, 2, 5);
	assert_text(verdict_of(scene), "trouble");

	const struct verdicts *verdicts = scene_judge(scene);

	assert_int_equal(verdicts->whole.reasons->len, 0);
	for (enum verdict each = VERDICT_HEALTHY; each <= VERDICT_TROUBLE; each++) {
		const struct judgement *its =
			&g_array_index(verdicts->of_processes, struct judgement, each);

		assert_int_equal(its->verdict, each);
		assert_int_equal(its->reasons->len, each == VERDICT_UNSURE);
	}
}

TEST(a_limit_that_costs_only_detail_leaves_it_healthy)
{
	struct scene *scene = scene_new(2, 10);

	process_facts_limit(&scene->process->facts, "Some frames have no lines.");
	assert_text(verdict_of(scene), "healthy");
	snapshot_blind_spot(scene->snapshot, "Some threads were lost.");
	assert_text(verdict_of(scene), "unsure");
}

TEST(processes_with_one_reason_share_a_sentence)
{
	struct scene *scene = scene_new(1, 10);

	for (int i = 0; i < 3; i++) {
		scene_add_process(scene, 1);
		process_facts_blind_spot(&scene->process->facts, "Look.", "It is dark.");
	}
	assert_text(verdict_of(scene), "unsure");
	assert_text(reason(scene, 0), "Pid 4243 (app) and 2 more: It is dark. Look.");
}

TEST(a_command_that_came_and_went_is_no_reason)
{
	struct scene *scene = scene_new(1, 10);

	scene_add_process(scene, 1);
	process_facts_blind_spot(&scene->process->facts, "Look.", "It ended unread.");
	scene->process->exited = true;
	scene->process->watched_seconds = 0.01;
	assert_text(verdict_of(scene), "healthy");
}

TEST(a_short_run_earns_nothing)
{
	assert_text(verdict_of(scene_new(2, 0.5)), "unsure");
	assert_text(verdict_of(scene_new(2, 0.99)), "healthy");
}

TEST(a_wait_counts_if_it_lasted_throughout_or_for_ten_long_waits)
{
	static const struct {
		double run, age;
		const char *verdict;
	} cases[] = {
		{3, 2, "healthy"}, {3, 2.9, "unsure"}, {600, 9, "healthy"}, {600, 11, "unsure"}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct scene *scene = scene_new(2, cases[i].run);

		block(scene, 1, cases[i].age);
		assert_text(verdict_of(scene), cases[i].verdict);
	}
}

TEST(threads_that_wait_alike_are_one_reason_with_their_peer)
{
	struct scene *scene = scene_new(3, 10);

	block(scene, 1, 40);
	block(scene, 2, 20);
	assert_text(verdict_of(scene), "unsure");
	assert_contains(reason(scene, 0), "2 threads");
	assert_contains(reason(scene, 0),
			"20 s, waiting on a socket to 10.0.0.7:80 in fetch (app.c:7)");
}

TEST(unknown_time_counts_from_a_tenth_of_the_work)
{
	struct scene *scene = scene_new(3, 10);

	scene_run(scene, 1, 10);
	scene_wait(scene, 2, WAIT_UNKNOWN, 0.9);
	assert_text(verdict_of(scene), "healthy");
	scene_wait(scene, 3, WAIT_UNKNOWN, 2);
	assert_text(verdict_of(scene), "unsure");
}

TEST(a_wait_for_a_lock_that_is_half_way_to_a_finding)
{
	struct scene *scene = scene_new(2, 10);

	scene_run(scene, 2, 10);
	scene_stick(scene, 1, LOCK_A, 2, 0.7);
	assert_text(verdict_of(scene), "unsure");
	assert_contains(reason(scene, 0), "a_lock");
}

TEST(a_wait_for_a_lock_that_fills_the_run_is_a_reason_whatever_long_wait_allows)
{
	struct scene *scene = scene_new(2, 3);

	scene->options.long_wait_seconds = 60;
	scene_stick(scene, 1, LOCK_A, 2, 4);
	assert_findings(scene, "");
	assert_int_equal(scene_judge(scene)->whole.verdict, VERDICT_UNSURE);
}

TEST(what_is_ignored_is_no_reason_either)
{
	struct scene *scene = scene_new(2, 10);

	scene_stick(scene, 1, LOCK_A, 2, 20);
	block(scene, 2, 20);
	*(struct ignore_rule *)array_add(scene->options.ignored) =
		(struct ignore_rule){FINDING_LONG_WAIT, NULL};
	assert_text(verdict_of(scene), "healthy");
}
