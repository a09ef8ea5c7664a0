#include "analyze/past_hangs.h"
#include "scene.h"

TEST(a_hang_that_ends_past_the_cap_is_known_to_be_left_out)
{
	const guint count = 40;
	GPtrArray *past = scoped(g_ptr_array_new_with_free_func(finding_free), g_ptr_array_unref);
	struct scene *scene = scene_new(1, 10);

	for (guint hangs = 1; hangs <= count; hangs++) {
		g_autoptr(GPtrArray) later = g_ptr_array_new_with_free_func(finding_free);

		scene_add_process(scene, 1);
		scene_stick(scene, 1, LOCK_A, 1, 5);
		scene_detect(scene);

		bool had_room = past_hangs_update(past, scene->findings, later, false);

		assert_int_equal(later->len, past->len);
		assert_int_equal(had_room, later->len == hangs);
	}
	assert_true(past->len < count);
}
