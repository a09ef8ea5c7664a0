#include "scene.h"

static struct lock_snapshot *java_lock(struct scene *scene, remote_addr address, const char *type,
				       const char *name)
{
	struct lock_snapshot *lock = scene_lock(scene, address);

	g_free(lock->identity.name);
	lock->identity = (struct lock_identity){address, WAIT_LOCK, type, g_strdup(name),
						.has_common_name = g_str_has_prefix(name, "java.")};
	return lock;
}

static void contend_in(struct scene *scene, thread_id waiter, remote_addr address, const char *site)
{
	scene_contend(scene, waiter, address, 3, "hold", 5);

	struct lock_snapshot *lock = java_lock(scene, address, "monitor", "java.lang.Object");

	stack_replace(&g_array_index(lock->waiters, struct cost, 0).stack, stack_of(site));
}

TEST(locks_of_a_common_class_are_told_apart_by_where_they_are_taken)
{
	struct scene *scene = scene_in("jvm", 3, 10);

	contend_in(scene, 1, LOCK_A, "Cache.get");
	contend_in(scene, 2, LOCK_B, "Log.write");
	assert_findings(scene, "lock_contention lock_contention");
	assert_text(scene_finding(scene, 0)->subject.name, "java.lang.Object");
	assert_contains(scene_finding(scene, 0)->summary, "java.lang.Object taken in Cache.get");
	assert_int_not_equal(scene_finding(scene, 0)->subject.site,
			     scene_finding(scene, 1)->subject.site);
}

TEST(those_taken_in_one_method_are_one_finding)
{
	struct scene *scene = scene_in("jvm", 3, 10);

	contend_in(scene, 1, LOCK_A, "Cache.get@Cache.java:10");
	contend_in(scene, 2, LOCK_B, "Cache.get@Cache.java:20");
	assert_findings(scene, "lock_contention");
}

TEST(the_evidence_of_that_finding_covers_all_its_locks)
{
	struct scene *scene = scene_in("jvm", 3, 10);

	contend_in(scene, 1, LOCK_A, "Cache.get");
	contend_in(scene, 2, LOCK_B, "Cache.get");
	scene_lock(scene, LOCK_A)->futex.calls = 3;
	scene_lock(scene, LOCK_B)->futex.calls = 4;
	scene_lock(scene, LOCK_B)->longest_ended_seconds = 0.5;
	assert_findings(scene, "lock_contention");

	json_t *evidence = scene_finding(scene, 0)->evidence;
	json_t *sample = json_object_get(evidence, "futex_sample");

	assert_int_equal(json_integer_value(json_object_get(evidence, "waits")), 200);
	assert_int_equal(json_integer_value(json_object_get(evidence, "hand_overs")), 200);
	assert_near(json_real_value(json_object_get(evidence, "longest_wait_seconds")), 0.5);
	assert_int_equal(json_integer_value(json_object_get(sample, "waits")), 7);
}

TEST(an_initialiser_anywhere_in_a_cycle_decides_the_advice)
{
	struct scene *scene = scene_in("jvm", 2, 10);

	scene_stick(scene, 1, LOCK_A, 2, 5);
	scene_stick(scene, 2, LOCK_B, 1, 5);
	java_lock(scene, LOCK_A, "monitor", "Registry");
	java_lock(scene, LOCK_B, "class_init", "Driver");
	assert_findings(scene, "deadlock");
	assert_contains(scene_finding(scene, 0)->summary, "the static initialiser of Driver");
	assert_contains(scene_finding(scene, 0)->advice, "static initialisers");
}

static struct scene *orphan_named(const char *name)
{
	struct scene *scene = scene_in("jvm", 1, 10);
	struct open_wait *wait = scene_stick(scene, 1, LOCK_A, 0, 5);

	wait->holder = (struct holder){.status = HOLDER_EXITED};
	g_strlcpy(wait->holder.name, name, sizeof(wait->holder.name));
	return scene;
}

TEST(a_dead_holders_name_may_be_cut_anywhere)
{
	struct scene *scene = orphan_named(repeated("\xc3\xa9", 100));

	java_lock(scene, LOCK_A, "lock", "java.util.concurrent.locks.ReentrantLock");
	assert_findings(scene, "orphaned_lock");
	assert_true(g_utf8_validate(scene_finding(scene, 0)->summary, -1, NULL));
	assert_contains(evidence_text(scene_finding(scene, 0), "holder_name"), "\xc3\xa9");
	assert_contains(scene_finding(scene, 0)->advice, "finally");
}

TEST(a_native_mutex_in_a_jvm_gets_native_advice)
{
	struct scene *scene = orphan_named("");

	assert_findings(scene, "orphaned_lock");
	assert_lacks(scene_finding(scene, 0)->advice, "finally");
}
