#include "options/times.h"
#include "options/values.h"
#include "testing.h"

/* 2027-01-31T12:00:00Z */
#define NOON 1801396800

TEST(times_as_people_type_them)
{
	static const struct {
		const char *text;
		double seconds_ago;
	} cases[] = {
		{"10m", 600},
		{" 2 Hours ago\n", 7200},
		{"-1h", 3600},
		{"90", 90},
		{"11:59Z", 60},
		{"11:58:30 UTC", 90},
		{"3:12am utc", 31680},
		{"12:30 PM UTC", 84600},
		{"12:01z", 86340},
		{"12:30+01:00", 1800},
		{"17:00+0530", 1800},
		{"04:00 -0700", 3600},
		{"2027-01-31T12:30:00 01:00", 1800},
		{"2027-01-31 11:00:00 UTC", 3600},
		{"2027-01-31T11:59:59.5Z", 0.5},
		{"2027-01-30 UTC", 129600},
		{"yesterday 12:00 UTC", 86400},
		{"1801396740", 60},
		{"1801396740000", 60},
		{"now-5m", 300},
		{"3am utc", 32400},
		{"Jan 31 11:59:00 UTC", 60},
		{"Dec 31 12:00Z", 2678400},
		{"Sun 2027-01-31 11:59:40 UTC", 20},
		{"2027/01/31 11:59:40 +0000", 20},
		{"@1801396799.25", 0.75},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		int64_t time = 0;

		if (!parse_past_time("--since", cases[i].text, NOON * (int64_t)G_USEC_PER_SEC,
				     &time, NULL) ||
		    (double)time != (NOON - cases[i].seconds_ago) * G_USEC_PER_SEC)
			fail_msg("%s", cases[i].text);
	}
}

TEST(four_digits_after_a_zero_are_a_time_of_day)
{
	int64_t plain = 0, bare = 1, now = NOON * (int64_t)G_USEC_PER_SEC;

	parse_past_time("--since", "03:12", now, &plain, NULL);
	parse_past_time("--since", "0312", now, &bare, NULL);
	assert_int_equal(plain, bare);
}

TEST(a_bad_time_is_refused)
{
	const char *const cases[] = {"",    "soon",	  "25:00",
				     "3:7", "2027-02-30", "2027-02-01 UTC",
				     "8d",  "utc",	  "11:00+99:00"};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		GError *error = NULL;

		if (parse_past_time("--since", cases[i], NOON * (int64_t)G_USEC_PER_SEC,
				    &(int64_t){0}, &error))
			fail_msg("%s", cases[i]);
		assert_refusal(&error, "--since");
	}
}

TEST(sizes_as_people_type_them)
{
	const char *const same[] = {"256M",  "256m",  " 256 MiB\n", "256Mi",
				    "256MB", "0.25G", "262144k",    "268435456"};
	GError *error = NULL;
	double bytes;

	for (size_t i = 0; i < G_N_ELEMENTS(same); i++) {
		assert_true(parse_size("--keep-size", same[i], &bytes, NULL));
		assert_near(bytes, 256 << 20);
	}
	assert_false(parse_size("--keep-size", "-1M", &bytes, &error));
	assert_refusal(&error, "--keep-size");
}
