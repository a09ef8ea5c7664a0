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

/* "PATH=FORMAT " for each. */
static const char *outputs_of(const struct profile_options *options)
{
	const char *text = "";

	for (guint i = 0; i < options->output.paths->len; i++)
		text = text_of("%s%s=%s ", text, output_path(&options->output, i) ?: "(stdout)",
			       ((struct report_format *)options->output.formats->pdata[i])->name);
	return text;
}

static const char *only_note(const struct profile_options *options)
{
	assert_int_equal(options->shared.notes->len, 1);
	return options->shared.notes->pdata[0];
}

TEST(the_defaults)
{
	const struct profile_options *options = parse("--pid 42", NULL);

	assert_near(options->duration_seconds, 10);
	assert_near(options->shared.detect.long_wait_seconds, 1);
	assert_text(outputs_of(options), "(stdout)=text ");
	assert_int_equal(options->output.fail_on, SEVERITY_NONE);
}

TEST(a_variable_with_only_separators_is_not_given)
{
	g_setenv("WAITWHO_POD", " , ", true);
	g_setenv("WAITWHO_PID", "42", true);

	const struct profile_options *options = parse("", NULL);

	g_unsetenv("WAITWHO_POD");
	g_unsetenv("WAITWHO_PID");
	assert_non_null(options);
	assert_null(options->shared.pod);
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
	assert_text(outputs_of(options), "out.json=json ");
	assert_int_equal(options->output.fail_on, SEVERITY_CRITICAL);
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

TEST(each_output_gets_a_format)
{
	static const char *const cases[][2] = {
		{"-o -", "(stdout)=text "},
		{"-o 'r\xe9sum\xe9'", "r\xe9sum\xe9=text "},
		{"--format JSON", "(stdout)=json "},
		{"-o OUT.JSON", "OUT.JSON=json "},
		{"-o runs.json/out -o r.log", "runs.json/out=text r.log=text "},
		{"--format text -o out.json", "out.json=text "},
		{"--format html -o out.pdf", "out.pdf=html "},
		{"-o a.trace.json -o a.htm -o a.htm", "a.trace.json=trace a.htm=html "},
		{"-o a.html -o - -o a --format json", "(stdout)=json a.html=html a=json "},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const struct profile_options *options =
			parse(text_of("-p 1 %s", cases[i][0]), NULL);

		assert_text(outputs_of(options), cases[i][1]);
		assert_int_equal(options->shared.notes->len, 0);
	}
}

TEST(what_does_not_hold_as_typed_is_noted)
{
	static const char *const cases[][2] = {
		{"-d 5 -d 7", "--duration takes one value: \"7\" replaces \"5\""},
		{"--mutex-probe off --mutex-probe on", "--mutex-probe"},
		{"-o report.web-1", "report.web-1 gets text"},
		{"--format json -o a.txt -o a.html", "nothing is written as json"},
		{"--view holders", "view"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_contains(only_note(parse(text_of("-p 1 %s", cases[i][0]), NULL)),
				cases[i][1]);
	assert_near(parse("-p 1 -d 5 -d 7", NULL)->duration_seconds, 7);
	assert_int_equal(
		parse("-p 1 -d 5 -d 5 --view holders -o - -o a.folded", NULL)->shared.notes->len,
		0);
}

static const struct profile_options *parse_with(const char *variable, const char *value,
						const char *line)
{
	g_setenv(variable, value, true);

	const struct profile_options *options = parse(line, NULL);

	g_unsetenv(variable);
	assert_non_null(options);
	return options;
}

TEST(a_variable_yields_to_the_command_line_with_a_note)
{
	const struct profile_options *options =
		parse_with("WAITWHO_FORMAT", "json", "-p 1 -o a.html");

	assert_text(outputs_of(options), "a.html=html ");
	assert_contains(only_note(options), "json");
	assert_contains(only_note(parse_with("WAITWHO_MUTEX_PROBE", "off", "--daemon 1")),
			"WAITWHO_MUTEX_PROBE");
}

TEST(a_variable_has_a_file_on_each_line)
{
	assert_text(outputs_of(parse_with("WAITWHO_OUTPUT", "a,b.json\nc.html", "-p 1")),
		    "a,b.json=json c.html=html ");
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
		{"--pod a/b --pod a/c", "more than one --pod"},
		{"-p 1 --format xml -o out.json", "--format: \"xml\""},
		{"-p 1 -o r.csv", "r.csv"},
		{"-p 1 -o r.json -o R.PDF", "R.PDF"},
		{"-p 1 --token-file token", "--token-file"},
		{"--daemon 1 --mutex-probe off", "--mutex-probe"},
		{"--daemon 1 --cache-lines off", "--cache-lines"},
		{"--daemon 1 --heap-walk on", "--heap-walk"},
		{"--daemon 1 --node a", "--node"},
		{"--daemon 1 --pod-logs /", "--pod-logs"},
		{"-p 1 --ignore everything", "everything"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		GError *error = NULL;

		assert_null(parse(cases[i][0], &error));
		assert_refusal(&error, cases[i][1]);
	}
}
