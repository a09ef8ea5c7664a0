#include <pthread.h>

#include "engine/lock_probing.h"
#include "scene.h"

static void add_ruby(struct scene *scene, uint32_t image, double wait_seconds)
{
	scene_add_process(scene, 2);
	scene->process->image = image;
	scene->process->facts.lock_entry = (struct code_site){"somewhere", 1};
	if (wait_seconds <= 0)
		return;
	scene_contend(scene, 1, LOCK_A, 2, "append", wait_seconds);
	scene_lock(scene, LOCK_A)->is_runtime_lock = true;
}

static const char *planned(const struct scene *scene, const struct lock_probing *probing)
{
	uint32_t hits;
	const struct lock_probe_burst burst = plan_lock_probe(scene->snapshot, probing, &hits);
	const char *images = "";

	for (int i = 0; i < MAX_CLOSE_UPS && burst.targets[i].image; i++)
		images = text_of("%s%u", images, burst.targets[i].image);
	assert_int_equal(hits > 0, *images != 0);
	return images;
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

TEST(the_mode_chooses_the_processes_and_the_worst_comes_first)
{
	static const char *const expected[] = {
		[PROBE_AUTO] = "32", [PROBE_ALWAYS] = "321", [PROBE_NEVER] = ""};

	for (enum probe_mode mode = 0; mode <= PROBE_NEVER; mode++) {
		const struct lock_probing probing = lock_probing_for(mode, false);

		assert_text(planned(mixed_node(), &probing), expected[mode]);
	}
}

TEST(a_burst_that_overspends_is_paid_off_before_the_next)
{
	struct lock_probing probing = lock_probing_for(PROBE_AUTO, true);
	const struct scene *scene = mixed_node();
	int pause = 0;

	/* A tenth of a second of the target's CPU, at a thousandth of the time. */
	lock_probing_account(&probing, (struct lock_probe_news){.hits = 12500}, 1);
	for (; !*planned(scene, &probing); pause++)
		lock_probing_account(&probing, (struct lock_probe_news){0}, 1);
	assert_in_range(pause, 85, 95);
}

TEST(a_burst_that_gets_no_thread_is_skipped)
{
	struct control control = {0};
	struct lock_probe *probe = lock_probe_new(NULL, &control);
	pthread_attr_t usual, impossible;

	pthread_getattr_default_np(&usual);
	pthread_attr_init(&impossible);
	pthread_attr_setstacksize(&impossible, 1ULL << 60);
	pthread_setattr_default_np(&impossible);
	lock_probe_start(probe, &(struct lock_probe_burst){.targets[0].image = 1}, 1);
	pthread_setattr_default_np(&usual);
	assert_false(lock_probe_news(probe).is_busy);
	assert_true(lock_probe_free(probe));
}
