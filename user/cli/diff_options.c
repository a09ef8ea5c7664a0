#include "cli/diff_options.h"

#include <string.h>

#include "cli/report_options.h"
#include "options/values.h"

#define FORMATS "The formats are text, json and html."

const char DIFF_HELP[] =
	"Usage: waitwho diff BEFORE.waitwho AFTER.waitwho [OPTION...]\n"
	"\n"
	"Compares two recordings, and says which contention is new, worse, better or gone.\n"
	"Put the same load on both runs. It needs no root. Either file may be -, standard input.\n"
	"\n"
	"Options:\n"
	"      --format FORMAT        text, json or html (default: by -o, else text)\n"
	"  -o, --output FILE          Write the comparison there; - is standard output; "
	"repeatable\n"
	"      --fail-on LEVEL        Exit with 3 if a finding of this level is new or worse:\n"
	"                             warning or critical; unsure also fails if it cannot tell\n"
	"      --long-wait TIME       How long one wait for a lock may last (default: AFTER's)\n"
	"      --ignore FINDING[:SUBJECT],...\n"
	"                             Leave out these findings in place of AFTER's, or `none`\n"
	"  -h, --help                 Show this help\n"
	"\n"
	"Each option can also come from the environment: --fail-on from WAITWHO_FAIL_ON.\n"
	"Exit status: 0 done, 1 could not compare, 2 wrong call, 3 --fail-on\n"
	"\n"
	"Examples:\n"
	"  waitwho diff monday.waitwho tuesday.waitwho\n"
	"  waitwho diff main.waitwho branch.waitwho --fail-on unsure -o - -o diff.html\n";

void diff_options_clear(struct diff_options *options)
{
	g_free(options->paths[BEFORE]);
	g_free(options->paths[AFTER]);
	output_options_clear(&options->output);
	detect_options_clear(&options->detect);
	g_ptr_array_unref(options->notes);
}

static bool read_paths(const struct call *call, struct diff_options *options, GError **error)
{
	char **const lists[] = {call->extra, call->command};
	size_t count = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		for (char **word = lists[i]; word && *word; word++) {
			if (count == SIDE_COUNT)
				return fail(
					error,
					"more than two recordings: %s is a third\nCompare two at "
					"a time. An output goes after -o.",
					*word);
			options->paths[count++] = strcmp(*word, "-") != 0 ? g_strdup(*word) : NULL;
		}
	}
	if (count < SIDE_COUNT)
		return fail(
			error,
			"%s recording given, and it takes two\nTry `waitwho diff BEFORE.waitwho "
			"AFTER.waitwho`. `waitwho profile -o FILE.waitwho` makes one.",
			count ? "only one" : "no");
	return options->paths[BEFORE] || options->paths[AFTER] ||
	       fail(error,
		    "only one recording can come from standard input\nGive the other's name.");
}

static bool is_offered(const struct report_format *format)
{
	return format && (format->write == write_text_report ||
			  format->write == write_json_report || format->write == write_html_report);
}

static bool read_outputs(const struct call *call, struct diff_options *options, GError **error)
{
	struct output_options *output = &options->output;
	const char *given = output->given.format;

	if (given && !is_offered(parse_format("--format", given, NULL)))
		return fail(error, "--format: \"%s\" is not a format of a comparison\n" FORMATS,
			    given);
	if (!output_options_read(output, call, options->notes, error))
		return false;
	for (guint i = 0; i < output->formats->len; i++)
		if (!is_offered(output->formats->pdata[i]))
			return fail(error,
				    "-o: a comparison cannot have the format that \"%s\" "
				    "suggests\n" FORMATS,
				    output_path(output, i));
	return true;
}

bool parse_diff_options(char **arguments, struct diff_options *options, GError **error)
{
	auto_call struct call call = {0};
	g_auto(GStrv) ignored = NULL;
	g_autofree char *long_wait = NULL;
	gboolean wants_help = false;
	const GOptionEntry entries[] = {
		TEXT_OPTION("format", 0, &options->output.given.format),
		TEXT_LIST_OPTION("output", 'o', &options->output.given.paths),
		TEXT_OPTION("fail-on", 0, &options->output.given.fail_on),
		TEXT_OPTION("long-wait", 0, &long_wait),
		TEXT_LIST_OPTION("ignore", 0, &ignored),
		FLAG_OPTION("help", 'h', &wants_help),
		G_OPTION_ENTRY_NULL,
	};

	*options = (struct diff_options){.notes = g_ptr_array_new_with_free_func(g_free)};
	output_options_init(&options->output);
	detect_options_init(&options->detect);
	if (!parse_arguments(arguments, entries, &call, options->notes, error))
		return false;
	options->wants_help = wants_help;
	if (wants_help || (read_paths(&call, options, error) &&
			   read_rejudging(long_wait, ignored, &options->detect, error) &&
			   read_outputs(&call, options, error)))
		return true;
	mention_environment(entries, error);
	return false;
}
