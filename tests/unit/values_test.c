#include "options/values.h"
#include "testing.h"

TEST(durations_as_people_type_them)
{
	static const struct {
		const char *text;
		double seconds;
	} cases[] = {
		{"30", 30},	    {"30s", 30},	  {"500ms", 0.5},     {"2m", 120},
		{"1h", 3600},	    {"1.5 s", 1.5},	  {".5", 0.5},	      {"1m30s", 90},
		{"1m 30s", 90},	    {" 10S\n", 10},	  {"2 minutes", 120}, {"010", 10},
		{"1ms", 0.001},	    {"1d", 86400},	  {"7 days", 604800}, {"1w", 604800},
		{"1d 12h", 129600}, {"600 seconds", 600},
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
	const char *const cases[] = {"",     " ",    "0",     "0s",  "-5",
				     "s",    ".",    "1.2.3", "1,5", "1:30",
				     "1m30", "1 2",  "10x",   "nan", "inf",
				     "1e3",  "0x10", "9999h", "8d",  repeated("9", 400)};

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

static const GArray *rules_of(const char *text, GError **error)
{
	struct detect_options options;

	detect_options_init(&options);
	release_later(options.ignored, (GDestroyNotify)g_array_unref);
	return parse_ignore_rules("--ignore", text, options.ignored, error) ? options.ignored
									    : NULL;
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
	GError *error = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const GArray *rules = rules_of(cases[i].text, NULL);

		assert_int_equal(rules->len, 1);
		assert_int_equal(g_array_index(rules, struct ignore_rule, 0).kind, cases[i].kind);
		assert_new_text(g_strdup(g_array_index(rules, struct ignore_rule, 0).subject),
				cases[i].subject);
	}
	assert_null(rules_of("lock:index_lock", &error));
	assert_contains(error->message, "lock_contention");
	assert_refusal(&error, "--ignore: \"lock:index_lock\"");
}

TEST(commas_separate_rules_except_between_brackets)
{
	static const char *const cases[][2] = {
		{"deadlock:big_lock,long_wait", "deadlock:big_lock|long_wait:*|"},
		{"deadlock, long_wait:a, ", "deadlock:*|long_wait:a|"},
		{"long_wait:Map<int, long>::f(a, b),deadlock",
		 "long_wait:Map<int, long>::f(a, b)|deadlock:*|"},
		{"long_wait:Log#<<,deadlock:Log#>>,deadlock:operator<,deadlock",
		 "long_wait:Log#<<|deadlock:Log#>>|deadlock:operator<|deadlock:*|"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const GArray *rules = rules_of(cases[i][0], NULL);
		const char *found = "";

		for_each_element(const struct ignore_rule, rule, rules)
			found = text_of("%s%s:%s|", found, finding_kind_name(rule->kind),
					rule->subject ?: "*");
		assert_text(found, cases[i][1]);
	}
}

TEST(a_rule_that_could_ignore_nothing_is_refused)
{
	static const char *const cases[][2] = {{"deadlock:big_lock,long_wiat", "\"long_wiat\""},
					       {"deadlock:a_lock,b_lock", "\"b_lock\""},
					       {"", "\"\""},
					       {" , ", "\"\""}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		GError *error = NULL;

		assert_null(rules_of(cases[i][0], &error));
		assert_refusal(&error, cases[i][1]);
	}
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
