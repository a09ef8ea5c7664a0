#include "options/times.h"

#include <string.h>

#include "options/values.h"

/* Two machines' clocks, or a time that is rounded up. */
#define MAX_AHEAD_MICROSECONDS (5 * (int64_t)G_USEC_PER_SEC)

/* In a query, an offset's plus sign arrives as a space. */
static const char CLOCK_TIME[] =
	"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
	"(?:(?<year>\\d{4})[-/](?<month>\\d\\d?)[-/](?<day>\\d\\d?)|"
	"(?<month_name>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* "
	"+(?<month_day>\\d\\d?)|"
	"(?<word>today|yesterday))?"
	"(?:[t, ]*(?<!\\d)(?<hour>\\d\\d?)(?=:| *[ap]m|(?<=^0\\d)\\d\\d$)"
	"(?::?(?<minute>\\d\\d)(?::(?<second>\\d\\d(?:\\.\\d+)?))?)? *(?<half>[ap]m)?)?"
	" *?(?<zone>z|utc|gmt|(?<sign>[-+ ])(?<hours>\\d\\d):?(?<minutes>\\d\\d)?)?$";
static const char MONTHS[] = "janfebmaraprmayjunjulaugsepoctnovdec";

static bool is_part(const GMatchInfo *match, const char *name, const char *text)
{
	g_autofree char *part = g_match_info_fetch_named(match, name);

	return !strcmp(part ?: "", text);
}

static double value_of(const GMatchInfo *match, const char *name)
{
	g_autofree char *part = g_match_info_fetch_named(match, name);

	return g_ascii_strtod(part ?: "", NULL);
}

static GTimeZone *zone_in(const GMatchInfo *match)
{
	double seconds = 3600 * value_of(match, "hours") + 60 * value_of(match, "minutes");

	if (is_part(match, "zone", ""))
		return g_time_zone_new_local();
	return seconds < 86400 ? g_time_zone_new_offset(
					 (gint32)(is_part(match, "sign", "-") ? -seconds : seconds))
			       : NULL;
}

/* NULL if there is no such time. With `is_earlier`, a missing day or year is the one before. */
static GDateTime *time_on(const GMatchInfo *match, GTimeZone *zone, int64_t now, bool is_earlier)
{
	g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(now / G_USEC_PER_SEC);
	g_autoptr(GDateTime) today = g_date_time_to_timezone(utc, zone);
	g_autofree char *month_name = g_match_info_fetch_named(match, "month_name");
	bool has_month_name = month_name && *month_name;
	g_autoptr(GDateTime) that_day = g_date_time_add_days(
		today, -(is_part(match, "word", "yesterday") || (is_earlier && !has_month_name)));
	int year, month, day, hour = (int)value_of(match, "hour");

	g_date_time_get_ymd(that_day, &year, &month, &day);
	if (has_month_name) {
		year -= is_earlier;
		month = (int)(strstr(MONTHS, month_name) - MONTHS) / 3 + 1;
		day = (int)value_of(match, "month_day");
	} else if (!is_part(match, "year", "")) {
		year = (int)value_of(match, "year");
		month = (int)value_of(match, "month");
		day = (int)value_of(match, "day");
	}
	if (!is_part(match, "half", "") && hour <= 12)
		hour = hour % 12 + 12 * is_part(match, "half", "pm");
	return g_date_time_new(zone, year, month, day, hour, (int)value_of(match, "minute"),
			       value_of(match, "second"));
}

static int64_t microseconds_of(GDateTime *time)
{
	return g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time);
}

/* Returns 0 for other text. */
static int64_t read_clock_time(const char *text, int64_t now)
{
	g_autoptr(GRegex) regex = g_regex_new(CLOCK_TIME, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	if (!g_regex_match(regex, text, 0, &match))
		return 0;

	bool is_whole = !is_part(match, "year", "") || !is_part(match, "word", "");
	bool has_any = is_whole || !is_part(match, "hour", "") || !is_part(match, "month_name", "");
	g_autoptr(GTimeZone) zone = has_any ? zone_in(match) : NULL;
	g_autoptr(GDateTime) time = zone ? time_on(match, zone, now, false) : NULL;
	g_autoptr(GDateTime) earlier =
		time && !is_whole && microseconds_of(time) > now + MAX_AHEAD_MICROSECONDS
			? time_on(match, zone, now, true)
			: NULL;

	return time ? MAX(microseconds_of(earlier ?: time), 1) : 0;
}

static int64_t read_absolute(const char *text, int64_t now)
{
	if (g_regex_match_simple("^@?\\d{10}(\\.\\d+)?$", text, G_REGEX_RAW, 0))
		return (int64_t)(g_ascii_strtod(text + (*text == '@'), NULL) * G_USEC_PER_SEC);
	if (g_regex_match_simple("^\\d{13}$", text, G_REGEX_RAW, 0))
		return g_ascii_strtoll(text, NULL, 10) * 1000;
	return read_clock_time(text, now);
}

static bool read_time(const char *option, const char *text, int64_t now, int64_t *out,
		      bool *is_relative, GError **error)
{
	g_autofree char *words = g_strstrip(g_ascii_strdown(text, -1));
	double seconds;

	*out = read_absolute(words, now);
	*is_relative = !*out;
	if (*out)
		return *out <= now + MAX_AHEAD_MICROSECONDS ||
		       fail(error, "%s: \"%s\" is in the future\nCheck the date and the time zone.",
			    option, text);
	if (g_str_has_suffix(words, " ago"))
		*strrchr(words, ' ') = '\0';

	const char *duration =
		words + (g_str_has_prefix(words, "now-") ? strlen("now-") : *words == '-');

	if (!parse_duration(option, duration, &seconds, NULL))
		return fail(error,
			    "%s: \"%s\" is not a time, or is over 7 days ago\nWrite how long ago, "
			    "as in 10m or 2h; or when, as in 03:12 or 2027-01-31T03:12:00Z.",
			    option, text);
	*out = now - (int64_t)(seconds * G_USEC_PER_SEC);
	return true;
}

bool parse_past_time(const char *option, const char *text, int64_t now, int64_t *out,
		     GError **error)
{
	bool is_relative;

	return read_time(option, text, now, out, &is_relative, error);
}

char *time_for_query(const char *option, const char *text, GError **error)
{
	int64_t now = g_get_real_time(), time;
	bool is_relative;

	if (!read_time(option, text, now, &time, &is_relative, error))
		return NULL;
	return g_strdup_printf(is_relative ? "%.3f" : "@%014.3f",
			       (double)(is_relative ? now - time : time) / G_USEC_PER_SEC);
}
