#include "scene.h"

static struct open_wait *stick_behind_exited(struct scene *scene, thread_id waiter, pid_t tid)
{
	struct open_wait *wait = scene_stick(scene, waiter, LOCK_A, 0, 5);

	wait->holder = (struct holder){.status = HOLDER_EXITED, .recorded_tid = tid};
	wait->exited_holder = find_thread(scene->process, (thread_id)tid) ? (thread_id)tid : 0;
	return wait;
}

static const struct finding *assert_orphan(struct scene *scene, const char *reason)
{
	assert_findings(scene, "orphaned_lock");
	assert_text(evidence_text(scene_finding(scene, 0), "reason"), reason);
	assert_contains(scene_finding(scene, 0)->summary, "a_lock");
	return scene_finding(scene, 0);
}

TEST(a_holder_that_exited_in_the_run_is_found_by_its_inner_tid)
{
	struct scene *scene = scene_new(3, 10);

	scene_thread(scene, 3)->exited = true;
	stick_behind_exited(scene, 1, 3);
	stick_behind_exited(scene, 2, 3);

	const struct finding *finding = assert_orphan(scene, "holder_exited");

	assert_text(names_of(finding->waiters), "t1 t2");
	assert_text(names_of(finding->holders), "t3");
	assert_near(participant_at(finding->holders, 0)->seconds, 10);
	assert_contains(finding->summary, "tid 103");
}

TEST(a_holder_that_exited_earlier_has_only_its_id)
{
	struct scene *scene = scene_new(1, 10);

	stick_behind_exited(scene, 1, 777);
	assert_contains(assert_orphan(scene, "holder_exited")->summary, "777");
	assert_text(names_of(scene_finding(scene, 0)->holders), "");
}

TEST(a_holder_that_left_no_id_is_said_to_be_unknown)
{
	struct scene *scene = scene_new(1, 10);

	stick_behind_exited(scene, 1, 0);
	assert_non_null(assert_orphan(scene, "holder_exited")->holder_unknown);
}

TEST(one_look_at_a_dead_owner_is_not_enough)
{
	struct scene *scene = scene_new(1, 0.5);

	stick_behind_exited(scene, 1, 777)->confirmed = false;
	assert_findings(scene, "");
}

TEST(a_holder_back_waiting_for_work)
{
	struct scene *scene = scene_new(2, 10);
	struct open_wait *wait = scene_stick(scene, 1, LOCK_A, 2, 5);

	wait->holder_activity = ACTIVITY_WAITING_FOR_WORK;
	assert_findings(scene, "long_wait");
	wait->holder_went_idle = true;
	assert_text(names_of(assert_orphan(scene, "holder_waiting_for_work")->holders), "t2");
}

TEST(a_busy_holder_that_left_its_block)
{
	struct scene *scene = scene_new(2, 10);
	struct open_wait *wait = scene_stick(scene, 1, LOCK_A, 2, 5);

	wait->holder_activity = ACTIVITY_RUNNING;
	wait->holder.place = PLACE_INSIDE;
	assert_findings(scene, "long_wait");
	wait->holder.place = PLACE_NO_BLOCK;
	assert_findings(scene, "long_wait");
	wait->holder.place = PLACE_LEFT;
	assert_orphan(scene, "holder_left_block");
}

TEST(waiters_behind_a_living_holder_are_stuck_only_after_the_long_wait)
{
	struct scene *scene = scene_new(2, 10);

	scene_stick(scene, 1, LOCK_A, 2, 0.95)->holder_went_idle = true;
	assert_findings(scene, "");
	scene->options.long_wait_seconds = 0.9;
	assert_findings(scene, "orphaned_lock");
}

TEST(locks_that_queue_behind_an_orphan_join_its_finding)
{
	struct scene *scene = scene_new(2, 10);

	scene_stick(scene, 1, LOCK_B, 2, 8);
	stick_behind_exited(scene, 2, 777);
	assert_text(names_of(assert_orphan(scene, "holder_exited")->waiters), "t1 t2");
}
