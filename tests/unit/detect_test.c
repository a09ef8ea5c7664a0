/* What holds across the detectors: one finding for a cause, their order, and --ignore. */
#include "scene.h"

static struct scene *three_troubles(void)
{
	struct scene *scene = scene_new(5, 10);

	scene_contend(scene, 1, LOCK_A, 2, "append", 4);
	scene_contend(scene, 3, THE_GVL, 2, "render", 9);
	scene_stick(scene, 4, LOCK_B, 4, 2);
	return scene;
}

static void ignore(struct scene *scene, enum finding_kind kind, const char *subject)
{
	*(struct ignore_rule *)array_add(scene->options.ignored) =
		(struct ignore_rule){kind, (char *)subject};
}

TEST(a_process_that_did_nothing_raises_nothing)
{
	struct scene *scene = scene_new(0, 0);

	scene->options.ignored = NULL;
	assert_findings(scene, "");
}

TEST(only_hangs_are_critical)
{
	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
		assert_text(severity_name(finding_severity(kind)),
			    kind == FINDING_DEADLOCK || kind == FINDING_ORPHANED_LOCK ||
					    kind == FINDING_STALLED_WORKERS
				    ? "critical"
				    : "warning");
}

TEST(one_lock_gives_only_its_most_specific_finding)
{
	struct scene *scene = scene_new(3, 10);

	scene_contend(scene, 1, LOCK_A, 2, "append", 4);
	assert_findings(scene, "lock_contention");

	struct open_wait *wait = scene_stick(scene, 1, LOCK_A, 2, 5);

	assert_findings(scene, "long_wait");
	wait->holder.place = PLACE_LEFT;
	assert_findings(scene, "orphaned_lock");
	scene_stick(scene, 2, LOCK_B, 1, 5);
	assert_findings(scene, "deadlock");
}

TEST(critical_findings_come_first_then_the_costliest)
{
	assert_findings(three_troubles(), "deadlock gvl_contention lock_contention");
}

TEST(forked_workers_share_addresses_but_not_findings)
{
	struct scene *scene = scene_new(2, 10);

	scene_contend(scene, 1, LOCK_A, 2, "append", 4);
	scene_add_process(scene, 2);
	scene_contend(scene, 1, LOCK_A, 2, "append", 6);
	assert_findings(scene, "lock_contention lock_contention");
	assert_int_equal(scene_finding(scene, 0)->process->pid, FIRST_PID + 1);
}

TEST(an_ignored_deadlock_does_not_return_as_a_long_wait)
{
	struct scene *scene = three_troubles();

	ignore(scene, FINDING_DEADLOCK, NULL);
	assert_findings(scene, "gvl_contention lock_contention");
	ignore(scene, FINDING_GVL_CONTENTION, NULL);
	assert_findings(scene, "lock_contention");
}

TEST(a_subject_is_a_name_a_glob_or_an_address)
{
	const char *const subjects[] = {"a_lock", "a_*", "*lock", "0xa000", "0xA000"};

	for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++) {
		struct scene *scene = three_troubles();

		ignore(scene, FINDING_LOCK_CONTENTION, subjects[i]);
		assert_findings(scene, "deadlock gvl_contention");
	}
}

TEST(a_rule_must_match_both_the_kind_and_the_whole_subject)
{
	struct scene *scene = three_troubles();

	ignore(scene, FINDING_LOCK_CONTENTION, "b_lock");
	ignore(scene, FINDING_LOCK_CONTENTION, "a_");
	ignore(scene, FINDING_LOCK_CONTENTION, "0xa00");
	ignore(scene, FINDING_LONG_WAIT, "a_lock");
	assert_findings(scene, "deadlock gvl_contention lock_contention");
}
