#include "report/report.h"
#include "scene.h"

#define SCREEN_LINES 55

static const char *render(struct scene *scene, bool colour)
{
	GString *out = g_string_new("");

	scene_detect(scene);
	write_text_report(&(struct report){scene->snapshot, scene->findings, scene_judge(scene),
					   .colour = colour},
			  out);
	return scoped_text(g_string_free(out, false));
}

static unsigned int occurrences(const char *text, const char *part)
{
	unsigned int count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void assert_fits_and_is_harmless(const char *text)
{
	unsigned int column = 0;

	assert_true(g_utf8_validate(text, -1, NULL));
	for (const char *at = text; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		column = character == '\n' ? 0 : column + 1 + g_unichar_iswide(character);
		if (column > 100 || (character != '\n' && !g_unichar_isprint(character)))
			fail_msg("U+%04X in column %u of:\n%s", character, column, text);
	}
}

/* Fourteen threads behind one that leaked the lock. */
static struct scene *orphaned(void)
{
	struct scene *scene = scene_new(15, 10);

	for (thread_id thread = 1; thread <= 14; thread++)
		scene_stick(scene, thread, LOCK_A, 15, 60)->holder_went_idle = true;
	scene_wait(scene, 15, WAIT_IDLE, 10);
	return scene;
}

/* Everything that a target gets to name is `name`. */
static struct scene *named(const char *name)
{
	struct scene *scene = scene_new(2, 10);

	scene_contend(scene, 1, LOCK_A, 2, text_of("%s@%s:1 < main", name, name), 6);
	scene_contend(scene, 2, LOCK_A, 1, text_of("x%s", name), 3);

	char **slots[] = {&scene->process->facts.name, &scene_thread(scene, 1)->name,
			  &scene_thread(scene, 2)->name, &scene_lock(scene, LOCK_A)->identity.name};

	for (size_t i = 0; i < G_N_ELEMENTS(slots); i++) {
		g_free(*slots[i]);
		*slots[i] = g_strdup(name);
	}
	process_facts_limit(&scene->process->facts, "Cannot read %s.", name);
	return scene;
}

TEST(the_answer_comes_right_after_the_heading)
{
	char **lines = scoped(g_strsplit(render(orphaned(), false), "\n", 0), g_strfreev);

	assert_text(lines[0], "app, pid 4242, 15 threads, watched for 10 s");
	assert_true(g_str_has_prefix(lines[3], "CRITICAL  Orphaned lock: 14 threads"));
}

TEST(threads_that_share_a_stack_are_folded)
{
	const char *text = render(orphaned(), false);

	assert_contains(text, "\"t1\", \"t2\" and 12 more");
	assert_int_equal(occurrences(text, "app.c:20"), 1);
	assert_contains(text, "Held by \"t15\" (tid 115)");
	assert_contains(text, "lock 100%\n  That is of 140 s");
	assert_fits_and_is_harmless(text);
}

TEST(the_programs_own_frame_shows_however_deep_it_lies)
{
	struct scene *scene = scene_new(2, 10);
	const char *gems = "";

	for (int i = 0; i < 40; i++)
		gems = text_of("%s+Gem#step%d < ", gems, i);
	scene_contend(scene, 1, THE_GVL, 2, text_of("%sReport#build@app/report.rb:12", gems), 6);
	assert_contains(render(scene, false), "report.rb:12");
}

TEST(with_no_finding_it_says_so_and_where_the_time_went)
{
	struct scene *scene = scene_new(1, 10);

	assert_lacks(render(scene, false), "nan");
	scene_run(scene, 1, 2.5);
	scene_wait(scene, 1, WAIT_IDLE, 7.5);
	assert_contains(render(scene, false), "No contention found");
	assert_contains(render(scene, false), "running 100%\n  That is of 2.5 s");
	assert_contains(render(scene, false), "compute");
}

static const char *render_sick_workers(int different_hogs)
{
	struct scene *scene = scene_new(1, 10);

	for (int i = 0; i < 100; i++) {
		scene_add_process(scene, 2);
		scene_contend(scene, 1, THE_GVL, 2,
			      text_of("Job%d#run@job.rb:1 < main", i % different_hogs), 6);
		process_facts_limit(&scene->process->facts, "Limit %d.", i);
	}
	return render(scene, false);
}

TEST(a_hundred_workers_with_one_trouble_show_its_stacks_once)
{
	const char *text = render_sick_workers(1);

	assert_in_range(occurrences(text, "\n"), 10, SCREEN_LINES);
	assert_int_equal(occurrences(text, "job.rb:1"), 1);
	assert_contains(text, "--format json");
}

TEST(a_hundred_different_troubles_still_fit_a_screen)
{
	assert_in_range(occurrences(render_sick_workers(100), "\n"), 10, SCREEN_LINES);
}

TEST(long_names_fit_100_columns)
{
	for (size_t length = 1; length < 300; length += 7) {
		assert_fits_and_is_harmless(render(named(repeated("x", length)), false));
		assert_fits_and_is_harmless(render(named(repeated("é ", length)), false));
	}
}

TEST(wide_characters_fit_100_columns)
{
	assert_fits_and_is_harmless(render(named(repeated("漢", 80)), false));
}

TEST(a_targets_text_stays_text)
{
	const char *text =
		render(named("\x1b[2J\r\nCRITICAL\a\xc2\x9b\xe2\x80\xae\xe2\x80\xac%s%n"), false);

	assert_fits_and_is_harmless(text);
	assert_lacks(text, "\nCRITICAL");
	assert_contains(text, "%s%n");
}

TEST(colour_adds_nothing_but_colour)
{
	const char *coloured = render(orphaned(), true);
	GRegex *codes = scoped(g_regex_new("\x1b\\[[0-9;]+m", 0, 0, NULL), g_regex_unref);

	assert_contains(coloured, "\x1b[");
	assert_new_text(g_regex_replace_literal(codes, coloured, -1, 0, "", 0, NULL),
			render(orphaned(), false));
}
