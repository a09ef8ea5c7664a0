/* The options that the commands with a report share: its outputs, and the exit status. */
#pragma once

#include "cli/arguments.h"
#include "report/report.h"

#define STANDARD_OUTPUT "-"

struct output_options {
	GPtrArray *paths;   /* none twice; STANDARD_OUTPUT is the first if it is there */
	GPtrArray *formats; /* struct report_format, one for each of those */
	enum view view;
	enum severity fail_on;
	bool fails_if_unsure;

	struct {
		char **paths;
		char *format;
		char *view;
		char *fail_on;
	} given;
};

#define OUTPUT_OPTIONS(options)                                       \
	TEXT_OPTION("format", 0, &(options)->given.format),           \
		TEXT_OPTION("view", 0, &(options)->given.view),       \
		TEXT_OPTION("fail-on", 0, &(options)->given.fail_on), \
		TEXT_LIST_OPTION("output", 'o', &(options)->given.paths)

#define OUTPUT_HELP                                                                               \
	"      --format FORMAT        text, json, html, trace, folded, pprof or recording\n"      \
	"                             (default: by -o, else text)\n"                              \
	"      --view VIEW            Whose stacks folded and pprof show: waiters or holders\n"   \
	"  -o, --output FILE          Write the report there; - is standard output; repeatable\n" \
	"      --fail-on LEVEL        Exit with 3 at this or worse: unsure, warning or critical\n"

void output_options_init(struct output_options *options);
void output_options_clear(struct output_options *options);

/* Reads what was given. `notes` gets a sentence for each choice that may surprise. */
bool output_options_read(struct output_options *options, const struct call *call, GPtrArray *notes,
			 GError **error);

/* The file of one of the outputs, or NULL for standard output. */
const char *output_path(const struct output_options *options, guint index);
