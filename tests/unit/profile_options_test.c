#include "cli/profile_options.h"
#include "testing.h"

/* Splits `line` as a shell would. Returns NULL for a wrong call. */
static const struct profile_options *parse(const char *line, GError **error)
{
	struct profile_options *options = scoped(g_malloc(sizeof(*options)), g_free);
	char **arguments;

	assert_true(g_shell_parse_argv(text_of("profile %s", line), NULL, &arguments, NULL));

	bool is_valid = parse_profile_options(scoped(arguments, g_strfreev), options, error);

	release_later(options, (GDestroyNotify)profile_options_clear);
	return is_valid ? options : NULL;
}

TEST(the_defaults)
{
	const struct profile_options *options = parse("--pid 42", NULL);

	assert_near(options->duration_seconds, 10);
	assert_near(options->shared.detect.long_wait_seconds, 1);
	assert_text(options->format->name, "text");
	assert_null(options->output);
	assert_int_equal(options->fail_on, SEVERITY_NONE);
}

TEST(a_variable_with_only_separators_is_not_given)
{
	g_setenv("WAITWHO_POD", " , ", true);
	g_setenv("WAITWHO_PID", "42", true);

	const struct profile_options *options = parse("", NULL);

	g_unsetenv("WAITWHO_POD");
	g_unsetenv("WAITWHO_PID");
	assert_non_null(options);
	assert_null(options->pod);
	assert_int_equal(options->shared.pids->len, 1);
}

TEST(every_option_at_once)
{
	const struct profile_options *options =
		parse("--cgroup app.slice --duration 2m -o out.json --fail-on critical --long-wait "
		      "250ms --ignore deadlock --ignore long_wait:a_lock",
		      NULL);

	assert_text(options->shared.cgroup, "app.slice");
	assert_near(options->duration_seconds, 120);
	assert_text(options->format->name, "json");
	assert_int_equal(options->fail_on, SEVERITY_CRITICAL);
	assert_near(options->shared.detect.long_wait_seconds, 0.25);
	assert_int_equal(options->shared.detect.ignored->len, 2);
}

TEST(each_spelling_of_two_pids_and_five_seconds)
{
	const char *const lines[] = {"-p 1,2 -d 5", "-p1,2 -d5s", "--pid=1,2 --duration=5",
				     "-p 1 -d 5 -p 2", "-d=5 --pid 1 2"};

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		assert_int_equal(parse(lines[i], NULL)->shared.pids->len, 2);
		assert_near(parse(lines[i], NULL)->duration_seconds, 5);
	}
}

TEST(a_command_keeps_its_own_options_and_is_watched_for_life)
{
	const struct profile_options *options = parse("-- ruby -d5 --help -- 'a b'", NULL);

	assert_new_text(g_strjoinv("|", options->command), "ruby|-d5|--help|--|a b");
	assert_false(options->wants_help);
	assert_true(isinf(options->duration_seconds));
	assert_near(parse("-d 3 -- ruby", NULL)->duration_seconds, 3);
}

TEST(a_dash_is_standard_output_and_a_name_may_be_any_bytes)
{
	assert_null(parse("-p 1 -o -", NULL)->output);
	assert_text(parse("-p 1 -o 'r\xe9sum\xe9'", NULL)->output, "r\xe9sum\xe9");
}

TEST(help_needs_no_target)
{
	assert_true(parse("--help", NULL)->wants_help);
	assert_true(parse("-h", NULL)->wants_help);
}

TEST(a_wrong_call_names_what_is_wrong)
{
	static const char *const cases[][2] = {
		{"", "nothing to profile"},
		{"--", "nothing to profile"},
		{"42", "42"},
		{"-p 1 ruby", "ruby"},
		{"-p 1 -- ruby", "more than one"},
		{"-p 1 --cgroup a", "more than one"},
		{"--cgroup a --cgroup b", "more than one"},
		{"--pid", "--pid"},
		{"--pid -d 5", "--pid"},
		{"-p 1 --frobnicate", "--frobnicate"},
		{"-p 1 -d soon", "soon"},
		{"-p 1 -o ''", "-o"},
		{"-p 1 --ignore everything", "everything"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		GError *error = NULL;

		assert_null(parse(cases[i][0], &error));
		assert_refusal(&error, cases[i][1]);
	}
}
