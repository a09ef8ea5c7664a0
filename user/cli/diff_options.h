/* The command line of `waitwho diff`. */
#pragma once

#include "cli/output_options.h"
#include "compare/difference.h"

struct diff_options {
	char *paths[SIDE_COUNT]; /* NULL for standard input */
	struct output_options output;
	/* Where the seconds are 0, or the rules NULL, the later recording's own hold. */
	struct detect_options detect;
	GPtrArray *notes;
	bool wants_help;
};

/* Clear `options` whatever it returns. */
bool parse_diff_options(char **arguments, struct diff_options *options, GError **error);
void diff_options_clear(struct diff_options *options);

extern const char DIFF_HELP[];
