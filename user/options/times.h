/* A moment in the past, as people type it. Times are in microseconds since 1970. */
#pragma once

#include "base/base.h"

/*
 * `10m`, `10m ago`, `03:12`, `3:12pm`, `2027-01-01 03:12:30`, `2027-01-01T03:12:30Z`, as logs have
 * it, or seconds since 1970. Without a zone it is local time, and without a date the latest such
 * time.
 */
bool parse_past_time(const char *option, const char *text, int64_t now, int64_t *out,
		     GError **error);

/* The same for a daemon, whose clock and zone may differ. Returns a new string, or NULL. */
char *time_for_query(const char *option, const char *text, GError **error);
