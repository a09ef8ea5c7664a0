#include "engine/lifetimes.h"
#include "scene.h"

static const struct finding *stamp(struct lifetimes *lifetimes, struct scene *scene, int64_t now)
{
	scene_detect(scene);
	lifetimes_update(lifetimes, scene->findings, now);
	return scene->findings->len ? scene_finding(scene, 0) : NULL;
}

static struct scene *deadlocked(void)
{
	struct scene *scene = scene_new(2, 10);

	scene_stick(scene, 1, LOCK_A, 1, 5);
	return scene;
}

TEST(a_finding_keeps_its_id_from_opening_to_closing)
{
	struct lifetimes *lifetimes = scoped(lifetimes_new(1), lifetimes_free);
	struct scene *scene = deadlocked();
	uint32_t id = stamp(lifetimes, scene, 100)->id;

	assert_int_equal(stamp(lifetimes, scene, 200)->id, id);
	assert_int_equal(scene_finding(scene, 0)->closed_at, 0);
	scene->process->exited = true;
	stamp(lifetimes, scene, 300);

	const struct finding *closed = stamp(lifetimes, scene, 400);

	assert_int_equal(closed->id, id);
	assert_int_equal(closed->opened_at, 100);
	assert_int_equal(closed->closed_at, 300);
}

TEST(a_finding_that_went_away_returns_as_a_new_one)
{
	struct lifetimes *lifetimes = scoped(lifetimes_new(1), lifetimes_free);
	uint32_t id = stamp(lifetimes, deadlocked(), 100)->id;

	assert_null(stamp(lifetimes, scene_new(2, 10), 200));

	const struct finding *again = stamp(lifetimes, deadlocked(), 300);

	assert_int_not_equal(again->id, id);
	assert_int_equal(again->opened_at, 300);
}

TEST(ids_differ_by_lock_and_by_process_even_with_a_reused_pid)
{
	struct scene *scene = deadlocked();
	g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);

	scene_stick(scene, 2, LOCK_B, 2, 5);
	scene_add_process(scene, 1);
	scene->process->pid = FIRST_PID;
	scene_stick(scene, 1, LOCK_A, 1, 5);
	stamp(scoped(lifetimes_new(1), lifetimes_free), scene, 100);
	for_each_pointer(const struct finding, finding, scene->findings)
		g_hash_table_add(ids, NUMBER_KEY(finding->id));
	assert_int_equal(g_hash_table_size(ids), 3);
}
