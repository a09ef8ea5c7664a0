#include "options/values.h"
#include "testing.h"

TEST(durations_as_people_type_them)
{
	static const struct {
		const char *text;
		double seconds;
	} cases[] = {
		{"30", 30},	    {"30s", 30}, {"500ms", 0.5}, {"2m", 120},	 {"1h", 3600},
		{"1.5 s", 1.5},	    {".5", 0.5}, {"1m30s", 90},	 {"1m 30s", 90}, {" 10S\n", 10},
		{"2 minutes", 120}, {"010", 10}, {"1ms", 0.001},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		double seconds = 0;

		if (!parse_duration("--duration", cases[i].text, &seconds, NULL))
			fail_msg("%s", cases[i].text);
		assert_near(seconds, cases[i].seconds);
	}
}

TEST(a_bad_duration_is_refused_by_option_and_value)
{
	const char *const cases[] = {"",
				     " ",
				     "0",
				     "0s",
				     "-5",
				     "s",
				     ".",
				     "1.2.3",
				     "1,5",
				     "1:30",
				     "1m30",
				     "1 2",
				     "10x",
				     "nan",
				     "inf",
				     "1e3",
				     "0x10",
				     "9999h",
				     repeated("9", 400)};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		GError *error = NULL;
		double seconds;

		if (parse_duration("--long-wait", cases[i], &seconds, &error))
			fail_msg("%s", cases[i]);
		assert_refusal(&error, text_of("--long-wait: \"%s\"", cases[i]));
	}
}

TEST(pids_as_pidof_and_pgrep_print_them)
{
	GArray *pids = scoped(array_new(sizeof(pid_t), NULL), g_array_unref);

	assert_true(parse_pids("--pid", "1,2, 3", pids, NULL));
	assert_true(parse_pids("--pid", "  4 5\n010\r\n", pids, NULL));
	assert_int_equal(pids->len, 6);
	assert_memory_equal(pids->data, ((pid_t[]){1, 2, 3, 4, 5, 10}), 6 * sizeof(pid_t));
}

TEST(a_bad_pid_is_refused_and_never_wraps_into_a_good_one)
{
	const char *const cases[] = {"",    ",",   "0",	   "-1",	 "puma",
				     "12a", "1.5", "0x10", "4294967297", "1,x"};
	GArray *pids = scoped(array_new(sizeof(pid_t), NULL), g_array_unref);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		GError *error = NULL;

		assert_false(parse_pids("--pid", cases[i], pids, &error));
		assert_refusal(&error, "--pid");
	}
}

TEST(severities)
{
	enum severity severity;
	GError *error = NULL;

	assert_true(parse_severity("warning", &severity, NULL) && severity == SEVERITY_WARNING);
	assert_true(parse_severity("CRITICAL", &severity, NULL) && severity == SEVERITY_CRITICAL);
	assert_false(parse_severity("error", &severity, &error));
	assert_refusal(&error, "--fail-on: \"error\"");
}

TEST(ignore_rules_as_people_copy_them_from_a_report)
{
	static const struct {
		const char *text;
		enum finding_kind kind;
		const char *subject;
	} cases[] = {
		{"deadlock", FINDING_DEADLOCK, NULL},
		{"long-wait:", FINDING_LONG_WAIT, NULL},
		{"GVL contention", FINDING_GVL_CONTENTION, NULL},
		{"orphaned_lock:Logger::LogDevice", FINDING_ORPHANED_LOCK, "Logger::LogDevice"},
		{"Lock contention: append (log.c:8)", FINDING_LOCK_CONTENTION, "append (log.c:8)"},
	};
	struct ignore_rule rule;
	GError *error = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		assert_true(parse_ignore_rule("--ignore", cases[i].text, &rule, NULL));
		assert_int_equal(rule.kind, cases[i].kind);
		assert_new_text(rule.subject, cases[i].subject);
	}
	assert_false(parse_ignore_rule("--ignore", "lock:index_lock", &rule, &error));
	assert_contains(error->message, "lock_contention");
	assert_refusal(&error, "--ignore: \"lock:index_lock\"");
}

TEST(a_format_is_chosen_by_name_then_by_extension)
{
	GError *error = NULL;

	assert_text(choose_format("--format", NULL, NULL, NULL)->name, "text");
	assert_text(choose_format("--format", "JSON", NULL, NULL)->name, "json");
	assert_text(choose_format("--format", "text", "out.json", NULL)->name, "text");
	assert_text(choose_format("--format", NULL, "OUT.JSON", NULL)->name, "json");
	assert_text(choose_format("--format", NULL, "runs.json/out", NULL)->name, "text");
	assert_text(choose_format("--format", NULL, "run.trace.json", NULL)->name, "trace");
	assert_text(choose_format("--format", NULL, "report.htm", NULL)->name, "html");
	assert_null(choose_format("--format", "xml", "out.json", &error));
	assert_refusal(&error, "--format: \"xml\"");
	assert_null(choose_format("--format", NULL, "out.csv", &error));
	assert_refusal(&error, "out.csv");
}

TEST(a_percentage_may_have_its_sign_and_spaces)
{
	static const char *const wrong[] = {"", "0", "-1", "ten", "5%%", "1e9", "nan"};
	GError *error = NULL;
	double share = 0;

	assert_true(parse_percentage("--cpu-budget", " 0.5 % ", &share, &error));
	assert_near(share, 0.005);
	assert_true(parse_percentage("--cpu-budget", "200", &share, &error));
	assert_near(share, 2);
	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
		assert_false(parse_percentage("--cpu-budget", wrong[i], &share, &error));
		assert_refusal(&error, "--cpu-budget");
	}
}
