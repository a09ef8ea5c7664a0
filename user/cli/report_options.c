#include "cli/report_options.h"

#include <string.h>

#include "options/values.h"

const char REPORT_HELP[] =
	"Usage: waitwho report FILE.waitwho [OPTION...]\n"
	"\n"
	"Makes a report from a recording, which `waitwho profile -o FILE.waitwho` saves.\n"
	"It needs no root, and works on any machine. A FILE of - is standard input.\n"
	"\n"
	"Options:\n"
	"  -p, --pid PID[,PID...]     Only these processes and their descendants\n" OUTPUT_HELP
	"      --long-wait TIME       How long one wait for a lock may last (default: the run's)\n"
	"      --ignore FINDING[:SUBJECT],...\n"
	"                             Leave out these findings in place of the run's, or `none`\n"
	"  -h, --help                 Show this help\n"
	"\n"
	"Each option can also come from the environment: --long-wait from WAITWHO_LONG_WAIT.\n"
	"Exit status: 0 done, 1 could not report, 2 wrong call, 3 --fail-on\n"
	"\n"
	"Examples:\n"
	"  waitwho report run.waitwho\n"
	"  waitwho report run.waitwho --pid 4242 --long-wait 200ms -o run.html\n";

struct raw_options {
	struct call call;
	char **pids;
	char **ignored;
	char *long_wait;
};

static void raw_options_clear(struct raw_options *raw)
{
	call_clear(&raw->call);
	g_strfreev(raw->pids);
	g_strfreev(raw->ignored);
	g_free(raw->long_wait);
}

void report_options_clear(struct report_options *options)
{
	g_free(options->path);
	g_array_unref(options->pids);
	output_options_clear(&options->output);
	detect_options_clear(&options->detect);
	g_ptr_array_unref(options->notes);
}

/* An unquoted list of pids arrives as one value and further bare numbers. */
static bool read_words(const struct raw_options *raw, struct report_options *options,
		       GError **error)
{
	char **const lists[] = {raw->call.extra, raw->call.command};
	const char *path = NULL;

	for (char **text = raw->pids; text && *text; text++)
		if (!parse_pids("--pid", *text, options->pids, error))
			return false;
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		for (char **word = lists[i]; word && *word; word++) {
			if (raw->pids && parse_pids("--pid", *word, options->pids, NULL))
				continue;
			if (path)
				return fail(error,
					    "more than one recording: %s and %s\nReport on one "
					    "at a time. An output goes after -o.",
					    path, *word);
			path = *word;
		}
	}
	if (!path)
		return fail(error, "no recording given\nTry `waitwho report FILE.waitwho`. "
				   "`waitwho profile -o FILE.waitwho` makes one.");
	options->path = strcmp(path, "-") != 0 ? g_strdup(path) : NULL;
	return !raw->pids || options->pids->len || parse_pids("--pid", "", options->pids, error);
}

bool read_rejudging(const char *long_wait, char **ignored, struct detect_options *detect,
		    GError **error)
{
	detect->long_wait_seconds = 0;
	if (!ignored)
		g_clear_pointer(&detect->ignored, g_array_unref);
	for (char **text = ignored; text && *text; text++)
		if (g_ascii_strcasecmp(g_strstrip(*text), "none") != 0 &&
		    !parse_ignore_rules("--ignore", *text, detect->ignored, error))
			return false;
	return !long_wait ||
	       parse_duration("--long-wait", long_wait, &detect->long_wait_seconds, error);
}

bool parse_report_options(char **arguments, struct report_options *options, GError **error)
{
	__attribute__((cleanup(raw_options_clear))) struct raw_options raw = {0};
	gboolean wants_help = false;
	const GOptionEntry entries[] = {
		TEXT_LIST_OPTION("pid", 'p', &raw.pids),
		OUTPUT_OPTIONS(&options->output),
		TEXT_OPTION("long-wait", 0, &raw.long_wait),
		TEXT_LIST_OPTION("ignore", 0, &raw.ignored),
		FLAG_OPTION("help", 'h', &wants_help),
		G_OPTION_ENTRY_NULL,
	};

	*options = (struct report_options){.pids = array_new(sizeof(pid_t), NULL),
					   .notes = g_ptr_array_new_with_free_func(g_free)};
	output_options_init(&options->output);
	detect_options_init(&options->detect);
	if (!parse_arguments(arguments, entries, &raw.call, options->notes, error))
		return false;
	options->wants_help = wants_help;
	if (wants_help || (read_words(&raw, options, error) &&
			   read_rejudging(raw.long_wait, raw.ignored, &options->detect, error) &&
			   output_options_read(&options->output, &raw.call, options->notes, error)))
		return true;
	mention_environment(entries, error);
	return false;
}
