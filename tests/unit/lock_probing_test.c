#include "engine/lock_probing.h"
#include "scene.h"

#define OWNER_WORD 0x7000

static void add_ruby(struct scene *scene, uint32_t image, double wait_seconds)
{
	scene_add_process(scene, 2);
	scene->process->image = image;
	scene->process->facts.lock_function = 0x1000;
	if (wait_seconds <= 0)
		return;
	scene_contend(scene, 1, LOCK_A, 2, "append", wait_seconds);
	scene_lock(scene, LOCK_A)->is_runtime_lock = true;
	scene_lock(scene, LOCK_A)->identity.owner_word = OWNER_WORD;
}

static struct scene *mixed_node(void)
{
	struct scene *scene = scene_new(2, 1);

	scene_contend(scene, 1, LOCK_A, 2, "native", 5);
	add_ruby(scene, 1, 0);
	add_ruby(scene, 2, 0.2);
	add_ruby(scene, 3, 0.9);
	return scene;
}

/* The images whose owner words are watched, then those whose calls are. */
static const char *planned(const struct scene *scene, struct lock_probing *probing)
{
	const struct lock_probe_plan plan = plan_lock_probe(probing, scene->snapshot);
	const char *images = "";

	for (int i = 0; i < MAX_PROBED_PROCESSES && plan.owners[i].image; i++)
		images = text_of("%s%u", images, plan.owners[i].image);
	images = text_of("%s/", images);
	for (int i = 0; i < MAX_PROBED_PROCESSES && plan.calls.processes[i].image; i++)
		images = text_of("%s%u", images, plan.calls.processes[i].image);
	return images;
}

TEST(the_mode_chooses_the_processes_and_the_worst_comes_first)
{
	static const char *const expected[] = {
		[PROBE_AUTO] = "32/", [PROBE_ALWAYS] = "32/321", [PROBE_NEVER] = "/"};

	for (enum probe_mode mode = 0; mode <= PROBE_NEVER; mode++) {
		struct lock_probing probing = lock_probing_for(mode, false);

		assert_text(planned(mixed_node(), &probing), expected[mode]);
	}
}

TEST(only_the_contended_locks_word_is_watched_and_its_holder_comes_first)
{
	struct lock_probing probing = lock_probing_for(PROBE_AUTO, false);
	const struct lock_probe_plan plan = plan_lock_probe(&probing, mixed_node()->snapshot);

	assert_int_equal(plan.owners[0].word, OWNER_WORD);
	assert_int_equal(plan.owners[0].tids[0], TID_BASE + 2);
	assert_int_equal(plan.owners[0].tids[1], TID_BASE + 1);
	assert_int_equal(plan.owners[0].tids[2], 0);
}

TEST(the_daemon_watches_no_more_often_than_it_earns)
{
	struct lock_probing probing = lock_probing_for(PROBE_AUTO, true);
	const struct scene *scene = mixed_node();
	int watches = 0;

	/* Each costs at most 1.5 ms, and a second earns 1 ms. */
	for (int second = 0; second < 1000; second++)
		watches += *planned(scene, &probing) != '/';
	assert_in_range(watches, 650, 720);
}

TEST(a_rate_comes_from_the_time_that_the_watch_lasted)
{
	const uint64_t ms = 1000000;
	const struct owner_watch calm = {.hits = 6, .acquisitions = 3};
	const struct owner_watch spent = {.hits = OWNER_WATCH_HITS, 8, 110 * ms, 170 * ms};
	const struct owner_watch paced_by_traps = {
		.hits = OWNER_WATCH_HITS, 8, 110 * ms, 110 * ms + 9000};

	assert_float_equal(owner_watch_rate(&calm, 100 * ms, 600 * ms), 6, 0.01);
	assert_float_equal(owner_watch_rate(&spent, 100 * ms, 600 * ms), 100, 0.01);
	assert_true(owner_watch_rate(&paced_by_traps, 100 * ms, 600 * ms) < 0);
}
