#include "scene.h"

static struct scene *crossed_pair(double age)
{
	struct scene *scene = scene_new(5, 10);

	scene_stick(scene, 1, LOCK_A, 2, age);
	scene_stick(scene, 2, LOCK_B, 1, age);
	return scene;
}

static struct open_wait *wait_of(struct scene *scene, thread_id thread)
{
	return (struct open_wait *)find_open_wait(scene->process, thread);
}

TEST(two_threads_are_each_a_waiter_and_a_holder)
{
	struct scene *scene = crossed_pair(60);

	assert_findings(scene, "deadlock");

	const struct finding *finding = scene_finding(scene, 0);

	assert_text(names_of(finding->waiters), "t1 t2");
	assert_text(names_of(finding->holders), "t1 t2");
	assert_contains(finding->summary, "a_lock");
	assert_contains(finding->summary, "b_lock");
	assert_true(participant_at(finding->waiters, 0)->ongoing);
	assert_near(participant_at(finding->waiters, 0)->seconds, 10);
	assert_near(participant_at(finding->waiters, 0)->age_seconds, 60);
}

TEST(one_thread_can_wait_for_itself)
{
	struct scene *scene = scene_new(1, 10);

	scene_stick(scene, 1, LOCK_A, 1, 5);
	assert_findings(scene, "deadlock");
	assert_text(names_of(scene_finding(scene, 0)->holders), "t1");
	assert_contains(scene_finding(scene, 0)->summary, "itself");
}

TEST(three_threads_are_one_finding)
{
	struct scene *scene = scene_new(3, 10);

	scene_stick(scene, 1, LOCK_A, 3, 5);
	scene_stick(scene, 2, LOCK_B, 1, 5);
	scene_stick(scene, 3, LOCK_C, 2, 5);
	assert_findings(scene, "deadlock");
	assert_text(names_of(scene_finding(scene, 0)->waiters), "t1 t2 t3");
	assert_text(names_of(scene_finding(scene, 0)->holders), "t1 t2 t3");
}

TEST(bystanders_wait_but_are_not_blamed)
{
	struct scene *scene = scene_new(5, 10);

	/* The tail comes first, so that the search does not begin on the cycle. */
	scene_stick(scene, 1, LOCK_C, 2, 5);
	scene_stick(scene, 2, LOCK_A, 4, 5);
	scene_stick(scene, 3, LOCK_A, 4, 5);
	scene_stick(scene, 4, LOCK_B, 3, 5);
	assert_findings(scene, "deadlock");
	assert_text(names_of(scene_finding(scene, 0)->waiters), "t1 t2 t3 t4");
	assert_text(names_of(scene_finding(scene, 0)->holders), "t3 t4");
	assert_near(scene_finding(scene, 0)->lost_seconds, 20);
}

TEST(separate_cycles_are_separate_findings)
{
	struct scene *scene = crossed_pair(5);

	scene_stick(scene, 3, LOCK_C, 4, 5);
	scene_stick(scene, 4, LOCK_D, 3, 5);
	assert_findings(scene, "deadlock deadlock");
}

TEST(a_cycle_need_not_outlast_the_long_wait)
{
	assert_findings(crossed_pair(0.5), "deadlock");
}

TEST(a_cycle_seen_once_may_be_a_torn_look)
{
	for (thread_id thread = 1; thread <= 2; thread++) {
		struct scene *scene = crossed_pair(0.5);

		wait_of(scene, thread)->confirmed = false;
		assert_findings(scene, "");
	}
}

TEST(a_cycle_that_a_timeout_will_break_is_one_long_wait)
{
	for (thread_id thread = 1; thread <= 2; thread++) {
		struct scene *scene = crossed_pair(5);

		wait_of(scene, thread)->timed = true;
		assert_findings(scene, "long_wait");
	}
}

TEST(a_cycle_that_the_process_died_in_is_over)
{
	struct scene *scene = crossed_pair(5);

	scene->process->exited = true;
	assert_findings(scene, "deadlock");
	assert_true(scene_finding(scene, 0)->is_over);
	assert_false(participant_at(scene_finding(scene, 0)->waiters, 0)->ongoing);
}

TEST(a_long_cycle_is_told_in_short_and_has_all_that_wait_behind_it)
{
	enum {
		CYCLE = 100,
		THREADS = 3 * CYCLE
	};
	struct scene *scene = scene_new(THREADS, 10);

	/* Each of the later threads waits behind the next, and the last behind the cycle. */
	for (thread_id id = 1; id <= THREADS; id++)
		scene_stick(scene, id, (remote_addr)id << 20,
			    id == CYCLE || id == THREADS ? 1 : id + 1, 5);
	assert_findings(scene, "deadlock");

	const struct finding *finding = scene_finding(scene, 0);

	assert_int_equal(count_threads(finding->waiters), THREADS);
	assert_int_equal(json_array_size(json_object_get(finding->evidence, "cycle")), CYCLE);
	assert_contains(finding->summary, "and so on round a cycle of 100.");
	assert_lacks(finding->summary, "t50");
}

TEST(ownerless_locks_are_one_deadlock_once_no_thread_can_run)
{
	struct scene *scene = scene_new(2, 10);

	scene_stick(scene, 1, LOCK_A, 0, 5);
	scene_stick(scene, 2, LOCK_B, 0, 5);
	assert_findings(scene, "long_wait");
	wait_of(scene, 1)->holder.cannot_release = true;
	wait_of(scene, 2)->holder.cannot_release = true;
	assert_findings(scene, "deadlock");
	assert_text(names_of(scene_finding(scene, 0)->waiters), "t1 t2");
	assert_contains(scene_finding(scene, 0)->summary, "no thread can release it");
}

TEST(a_lone_childs_lock_is_from_the_fork_unless_a_signal_handler_wants_it)
{
	struct scene *scene = scene_new(1, 10);
	struct open_wait *wait = scene_stick(scene, 1, LOCK_A, 0, 5);

	wait->holder.cannot_release = wait->holder.is_inherited = true;
	assert_findings(scene, "orphaned_lock");
	stack_replace(&wait->stack, stack_of("~malloc < on_alarm < ~" SIGNAL_FRAME " < serve"));
	assert_findings(scene, "deadlock");
	assert_contains(scene_finding(scene, 0)->summary, "on_alarm, which interrupted serve");
}
