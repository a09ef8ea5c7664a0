#include "chains/file_locks.h"

#include <stdio.h>
#include <string.h>

#define LOCK_LABEL "\nlock:"

static bool overlaps(const struct file_lock_request *request, const char *start, const char *end)
{
	/* In doubles, since a target may give any numbers. A negative length reaches back. */
	double first = (double)request->start + (double)MIN(request->length, 0);
	double last = request->length ? (double)request->start + (double)MAX(request->length, 0) - 1
				      : G_MAXDOUBLE;

	return g_ascii_strtod(start, NULL) <= last &&
	       (g_str_equal(end, "EOF") || g_ascii_strtod(end, NULL) >= first);
}

static bool conflicts(const char *line, const struct file_lock_request *request,
		      bool is_same_process)
{
	char type[16], mode[16], start[24], end[24];

	if (sscanf(line, "%*s %15s %*s %15s %*s %*s %23s %23s", type, mode, start, end) != 4 ||
	    (!request->is_exclusive && !g_str_equal(mode, "WRITE")))
		return false;
	if (request->type == FILE_LOCK_FLOCK)
		return g_str_equal(type, "FLOCK");
	if (g_str_equal(type, "POSIX"))
		return !(is_same_process && request->type == FILE_LOCK_POSIX) &&
		       overlaps(request, start, end);
	return g_str_equal(type, "OFDLCK") && overlaps(request, start, end);
}

bool has_conflicting_lock(const char *fdinfo, const struct file_lock_request *request,
			  bool is_same_process)
{
	for (const char *line = fdinfo; line && (line = strstr(line, LOCK_LABEL)); line++)
		if (conflicts(line + strlen(LOCK_LABEL), request, is_same_process))
			return true;
	return false;
}
