/* The command line of `waitwho report`. */
#pragma once

#include "cli/output_options.h"

struct report_options {
	char *path;   /* NULL for standard input */
	GArray *pids; /* pid_t; empty for all */
	struct output_options output;
	/* Where the seconds are 0, or the rules NULL, the recording's own hold. */
	struct detect_options detect;
	GPtrArray *notes;
	bool wants_help;
};

/* Clear `options` whatever it returns. */
bool parse_report_options(char **arguments, struct report_options *options, GError **error);
void report_options_clear(struct report_options *options);

/* Reads --long-wait and --ignore for a recording. Either may be NULL, to keep the run's own. */
bool read_rejudging(const char *long_wait, char **ignored, struct detect_options *detect,
		    GError **error);

extern const char REPORT_HELP[];
