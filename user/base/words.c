#include "base/words.h"

#include <inttypes.h>
#include <math.h>

#define MINUTE 60
#define HOUR 3600
#define DAY 86400

char *words_duration(double seconds)
{
	uint64_t whole = (uint64_t)seconds;

	if (seconds < 0.00095)
		return g_strdup_printf("%.0f us", seconds * 1e6);
	if (seconds < 0.9995)
		return g_strdup_printf("%.0f ms", seconds * 1e3);
	if (seconds < 9.95)
		return g_strdup_printf("%.1f s", seconds);
	if (seconds < 10 * MINUTE)
		return g_strdup_printf("%.0f s", seconds);
	if (seconds < HOUR)
		return g_strdup_printf("%" PRIu64 " min", whole / MINUTE);
	if (seconds < 2 * DAY)
		return g_strdup_printf("%" PRIu64 " h %" PRIu64 " min", whole / HOUR,
				       whole % HOUR / MINUTE);
	return g_strdup_printf("%" PRIu64 " days", whole / DAY);
}

char *words_time(int64_t microseconds)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(microseconds / G_USEC_PER_SEC);

	return g_date_time_format_iso8601(time);
}

char *words_bytes(double bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
	size_t unit = 0;

	for (; bytes >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
		bytes /= 1024;
	return g_strdup_printf("%.*f %s", unit && bytes < 9.95, bytes, units[unit]);
}

char *words_amount(double amount)
{
	double step = amount < 1000 ? 1 : pow(10, floor(log10(amount)) - 2);
	GString *text = g_string_new("");

	g_string_printf(text, "%.0f", round(amount / step) * step);
	for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
		g_string_insert_c(text, at, ',');
	return g_string_free(text, false);
}

char *words_count(uint64_t count, const char *noun)
{
	const char *ending = g_str_has_suffix(noun, "s") ? "es" : "s";

	return g_strdup_printf("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : ending);
}

char *words_printable(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *out = g_string_new("");

	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (character == ' ' ||
		    (g_unichar_isprint(character) && !g_unichar_isspace(character)))
			g_string_append_unichar(out, character);
		else
			g_string_append_printf(out, character < 0x100 ? "\\x%02x" : "\\u%04x",
					       character);
	}
	return g_string_free(out, false);
}

char *words_printable_lines(const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", 0);

	for (char **line = lines; *line; line++) {
		g_autofree char *raw = *line;

		*line = words_printable(raw);
	}
	return g_strjoinv("\n", lines);
}

char *words_list(const GPtrArray *items, guint most)
{
	GString *text = g_string_new("");

	for (guint i = 0; i < MIN(items->len, most); i++) {
		if (i)
			g_string_append(text, i + 1 == items->len ? " and " : ", ");
		g_string_append(text, items->pdata[i]);
	}
	if (items->len > most)
		g_string_append_printf(text, " and %u more", items->len - most);
	return g_string_free(text, false);
}

static long columns_of(const char *character)
{
	gunichar code = g_utf8_get_char(character);

	return g_unichar_iszerowidth(code) ? 0 : 1 + g_unichar_iswide(code);
}

long words_columns(const char *text)
{
	long columns = 0;

	for (; *text; text = g_utf8_next_char(text))
		columns += columns_of(text);
	return columns;
}

const char *words_fit(const char *text, long columns)
{
	while (*text && (columns -= columns_of(text)) >= 0)
		text = g_utf8_next_char(text);
	return text;
}
