/* Numbers and a target's text, as a person should read them. Each returns a new string. */
#pragma once

#include "base/base.h"

/* "40 ms", "8.7 s", "95 s", "12 min", "1 h 50 min". */
char *words_duration(double seconds);

/* "2027-01-31T03:12:00Z", from microseconds since 1970. --since takes it. */
char *words_time(int64_t microseconds);

/* "900 KiB", "1.5 MiB", "48 MiB". */
char *words_bytes(double bytes);

/* "950", "12,500", "1,200,000": to three digits. */
char *words_amount(double amount);

/* "1 thread", "14 threads". */
char *words_count(uint64_t count, const char *noun);

/* "a", "a and b", "a, b and 3 more". */
char *words_list(const GPtrArray *items, guint most);

/* Escapes whatever a terminal would obey or hide: controls, line breaks, direction marks. */
char *words_printable(const char *text);

/* The same, but for the line breaks. */
char *words_printable_lines(const char *text);

/* That printable text takes on a terminal. */
long words_columns(const char *text);

/* The end of as much of it as fits. */
const char *words_fit(const char *text, long columns);

static inline double percent(double share)
{
	return 100 * share;
}
