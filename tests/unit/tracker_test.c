#include "analyze/tracker.h"
#include "scene.h"

struct diary {
	struct tracker *tracker;
	GString *events;
	int now;
	uint32_t ids[2]; /* of the latest opening and closing */
	double closed_with_seconds;
	double closed_with_age;
	unsigned int closed_with_holders;
};

static void note(void *context, struct finding *finding)
{
	struct diary *diary = context;

	g_string_append_printf(diary->events, "%s%c%s@%d", diary->events->len ? " " : "",
			       finding->closed_at ? '-' : '+', finding_kind_name(finding->kind),
			       diary->now);
	diary->ids[finding->closed_at != 0] = finding->id;
	diary->closed_with_seconds = finding->lost_seconds;
	diary->closed_with_age = participant_at(finding->waiters, 0)->age_seconds;
	diary->closed_with_holders = finding->holders->len;
}

static void diary_free(struct diary *diary)
{
	tracker_free(diary->tracker);
	g_string_free(diary->events, true);
	g_free(diary);
}

static struct diary *diary_new(void)
{
	struct diary *diary = g_new(struct diary, 1);

	*diary = (struct diary){tracker_new(20, note, diary), .events = g_string_new("")};
	return scoped(diary, diary_free);
}

/* The window shows `scene` at each of the next sweeps, a second apart. */
static void show(struct diary *diary, struct scene *scene, int sweeps)
{
	while (sweeps--) {
		diary->now++;
		scene_detect(scene);
		tracker_update(diary->tracker, scene->snapshot, scene->findings, diary->now,
			       diary->now);
	}
}

static struct scene *healthy(void)
{
	return scene_new(3, 20);
}

static struct scene *contended(remote_addr lock, double seconds)
{
	struct scene *scene = healthy();

	scene_contend(scene, 1, lock, 2, "append", seconds);
	return scene;
}

static struct scene *stuck_behind(thread_id holder)
{
	struct scene *scene = healthy();

	scene_stick(scene, 1, LOCK_A, holder, 5);
	return scene;
}

static struct scene *deadlocked(void)
{
	return stuck_behind(1);
}

static struct scene *exited(struct scene *scene)
{
	scene->process->exited = true;
	return scene;
}

TEST(a_deadlock_opens_at_once_and_closes_with_its_process_under_one_id)
{
	struct diary *diary = diary_new();

	show(diary, deadlocked(), 100);
	show(diary, exited(deadlocked()), 1);
	assert_text(diary->events->str, "+deadlock@1 -deadlock@101");
	assert_int_equal(diary->ids[0], diary->ids[1]);
}

TEST(a_warning_that_is_seen_only_twice_never_opens)
{
	struct diary *diary = diary_new();

	for (int i = 0; i < 10; i++) {
		show(diary, contended(LOCK_A, 9), 2);
		show(diary, healthy(), 10);
	}
	assert_text(diary->events->str, "");
}

TEST(a_share_of_a_process_that_has_just_started_waits)
{
	struct diary *diary = diary_new();
	struct scene *young = contended(LOCK_A, 9);

	young->process->watched_seconds = 4;
	show(diary, young, 4);
	show(diary, contended(LOCK_A, 9), 1);
	assert_text(diary->events->str, "+lock_contention@5");
}

TEST(contention_around_the_threshold_is_one_case_and_closes_with_its_worst)
{
	struct diary *diary = diary_new();
	GRand *random = seeded_random(7);

	show(diary, contended(LOCK_A, 15), 3);
	while (diary->now < 200) {
		show(diary, healthy(), g_rand_int_range(random, 1, 10));
		show(diary, contended(LOCK_A, 2.5), 1);
	}

	int last_seen = diary->now;

	show(diary, healthy(), 30);
	assert_text(diary->events->str,
		    text_of("+lock_contention@3 -lock_contention@%d", last_seen + 10));
	assert_near(diary->closed_with_seconds, 15);
}

TEST(a_long_wait_closes_with_the_holder_that_its_last_sweep_could_not_read)
{
	struct diary *diary = diary_new();

	show(diary, stuck_behind(2), 3);
	show(diary, stuck_behind(0), 1);
	show(diary, healthy(), 10);
	assert_text(diary->events->str, "+long_wait@3 -long_wait@14");
	assert_int_equal(diary->closed_with_holders, 1);
}

TEST(a_long_wait_closes_with_the_holder_that_its_first_sweep_just_missed)
{
	struct diary *diary = diary_new();
	struct scene *ended = contended(LOCK_A, 4.9);

	scene_lock(ended, LOCK_A)->longest_ended_seconds = 4.9;
	scene_lock(ended, LOCK_A)->longest_ended_thread = 1;
	scene_run(ended, 3, 1000);
	show(diary, stuck_behind(0), 1);
	show(diary, ended, 3);
	show(diary, healthy(), 10);
	assert_text(diary->events->str, "+long_wait@3 -long_wait@14");
	assert_int_equal(diary->closed_with_holders, 1);
}

TEST(a_tracked_finding_that_keeps_returning_ends_up_staying_open)
{
	struct diary *diary = diary_new();

	for (int i = 0; i < 20; i++) {
		show(diary, contended(LOCK_A, 9), 5);
		show(diary, healthy(), 25);
	}
	assert_text(diary->events->str,
		    "+lock_contention@3 -lock_contention@15 +lock_contention@33 "
		    "-lock_contention@55 +lock_contention@63");
}

TEST(locks_of_one_name_are_one_case_and_others_are_not)
{
	struct diary *diary = diary_new();
	struct scene *sibling = contended(LOCK_B, 9);

	scene_lock(sibling, LOCK_B)->identity.name[0] = 'a';
	show(diary, contended(LOCK_A, 9), 3);
	show(diary, sibling, 20);
	show(diary, contended(LOCK_C, 9), 3);
	assert_text(diary->events->str, "+lock_contention@3 +lock_contention@26");
}

TEST(a_hang_closes_the_long_wait_that_it_began_as)
{
	struct diary *diary = diary_new();

	show(diary, stuck_behind(2), 5);
	show(diary, deadlocked(), 5);
	assert_text(diary->events->str, "+long_wait@3 -long_wait@6 +deadlock@6");
}

TEST(a_hang_that_ends_does_not_come_back_as_a_long_wait)
{
	struct diary *diary = diary_new();
	struct scene *after = contended(LOCK_A, 9);

	scene_lock(after, LOCK_A)->longest_ended_seconds = 9;
	show(diary, deadlocked(), 5);
	show(diary, after, 20);
	show(diary, healthy(), 20);
	assert_text(diary->events->str, "+deadlock@1 -deadlock@15");
}

static struct scene *orphaned(double unchanged_seconds)
{
	struct scene *scene = healthy();

	scene_stick(scene, 1, LOCK_A, 2, 5)->holder_went_idle = true;
	scene_lock(scene, LOCK_A)->unchanged_seconds = unchanged_seconds;
	return scene;
}

TEST(an_idle_holder_that_keeps_letting_go_wakes_nobody)
{
	struct diary *diary = diary_new();

	for (int i = 0; i < 10; i++) {
		show(diary, orphaned(2), 2);
		show(diary, healthy(), 1);
	}
	assert_text(diary->events->str, "");
}

TEST(a_leak_whose_waiters_time_out_and_retry_is_one_case)
{
	struct diary *diary = diary_new();

	for (int i = 0; i < 10; i++) {
		show(diary, orphaned(1000), 1);
		show(diary, healthy(), i < 5 ? 2 : 40);
	}
	assert_text(diary->events->str, "+orphaned_lock@7");
}

TEST(an_orphan_that_is_released_closes_as_any_other)
{
	struct diary *diary = diary_new();

	show(diary, orphaned(1000), 3);
	show(diary, contended(LOCK_A, 0.1), 20);
	assert_text(diary->events->str, "+orphaned_lock@3 -orphaned_lock@13");
}

TEST(a_hang_stays_open_while_its_process_is_stopped)
{
	struct diary *diary = diary_new();
	struct scene *stopped = healthy();

	stopped->process->is_hidden = true;
	show(diary, deadlocked(), 1);
	show(diary, stopped, 100);
	show(diary, deadlocked(), 1);
	assert_text(diary->events->str, "+deadlock@1");
}

TEST(a_long_wait_closes_with_its_whole_length)
{
	struct diary *diary = diary_new();

	for (int age = 2; age <= 70; age++) {
		struct scene *scene = healthy();

		scene_stick(scene, 1, LOCK_A, 2, age);
		show(diary, scene, 1);
	}
	show(diary, healthy(), 10);
	assert_near(diary->closed_with_age, 70);
}

TEST(a_process_with_endless_hangs_silences_no_other)
{
	struct diary *diary = diary_new();
	struct scene *scene = scene_new(1100, 20);

	for (thread_id id = 1; id <= 1100; id++)
		scene_stick(scene, id, 0x1000ULL * (id + 16), id, 9);
	show(diary, scene, 1);
	assert_int_equal(tracker_left_out(diary->tracker), 1092);
	scene_add_process(scene, 1);
	scene_stick(scene, 1, LOCK_A, 1, 1);
	show(diary, scene, 1);
	assert_text(diary->events->str, text_of("%s+deadlock@2", repeated("+deadlock@1 ", 8)));
}

TEST(a_wait_that_a_process_is_killed_in_is_still_logged)
{
	struct diary *diary = diary_new();

	show(diary, stuck_behind(2), 1);
	show(diary, exited(stuck_behind(2)), 1);
	assert_text(diary->events->str, "+long_wait@2 -long_wait@2");
}

TEST(open_findings_come_worst_first_with_their_stamps)
{
	struct diary *diary = diary_new();
	struct scene *both = contended(LOCK_B, 15);

	show(diary, both, 3);
	scene_stick(both, 3, LOCK_A, 3, 5);
	show(diary, both, 2);

	g_autoptr(GPtrArray) open = tracker_open_findings(diary->tracker);
	const struct finding *const *findings = (void *)open->pdata;

	assert_int_equal(open->len, 2);
	assert_int_equal(findings[0]->id, diary->ids[0]);
	assert_int_equal(findings[0]->opened_at, 4);
	assert_int_equal(findings[1]->opened_at, 3);
}

TEST(a_long_wait_closes_as_it_was_while_it_was_stuck)
{
	struct diary *diary = diary_new();
	struct scene *stuck = healthy(), *over = contended(LOCK_A, 2.3);

	scene_stick(stuck, 1, LOCK_A, 2, 21);
	scene_lock(over, LOCK_A)->longest_ended_seconds = 22;
	scene_lock(over, LOCK_A)->longest_ended_thread = 1;
	show(diary, stuck, 5);
	show(diary, over, 5);
	assert_contains(scene_finding(over, 0)->summary,
			"in the time watched, 1 thread lost 2.3 s");
	show(diary, healthy(), 15);
	assert_float_equal(diary->closed_with_age, 21, 0.01);
}
