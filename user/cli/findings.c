/* `waitwho findings`. */
#include <stdio.h>
#include <unistd.h>

#include "base/words.h"
#include "cli/arguments.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "options/address.h"
#include "options/times.h"
#include "options/token.h"
#include "report/json.h"
#include "report/logged_text.h"
#include "report/text_findings.h"
#include "serve/client.h"

/* The rest get no stacks. */
#define MAX_IN_DETAIL 5
#define FRAMES_IN_LIST 4
#define FRAMES_ALONE 40
#define MAX_REASONS 3
/* As long as any history. */
#define ALL_TIME "7d"

static const char HELP[] =
	"Usage: waitwho findings [ID] [OPTION...]\n"
	"\n"
	"Lists a daemon's open findings, and those that have closed, with their stacks.\n"
	"With a finding's ID, it shows that one in full.\n"
	"\n"
	"Options:\n"
	"      --daemon ADDRESS       Default: " DEFAULT_ADDRESS "\n"
	"      --since TIME           1h, 03:12, or a date and a time (default: the last 100)\n"
	"      --format FORMAT        text (default) or json\n"
	"      --token-file FILE      The daemon's token, for one that asks for it\n"
	"  -h, --help                 Show this help\n"
	"\n"
	"Each option can also come from the environment: --daemon from WAITWHO_DAEMON.\n"
	"Exit status: 0 done, 1 could not ask, 2 wrong call\n"
	"\n"
	"Examples:\n"
	"  sudo waitwho findings\n"
	"  sudo waitwho findings --since 03:00 --format json\n";

struct listing {
	GUri *daemon;
	char *token_file;
	char *token;
	char *since; /* as a query has it, or NULL */
	char *id;    /* or NULL */
	bool is_json;
	gboolean wants_help;
	GPtrArray *notes;
};

static void listing_clear(struct listing *listing)
{
	g_clear_pointer(&listing->daemon, g_uri_unref);
	g_free(listing->token_file);
	g_free(listing->token);
	g_free(listing->since);
	g_free(listing->id);
	g_ptr_array_unref(listing->notes);
}

static bool read_id(const struct call *call, struct listing *listing, GError **error)
{
	const char *first = call->extra[0];
	bool is_id = first && g_regex_match_simple("^[0-9a-f]{8}$", first,
						   G_REGEX_RAW | G_REGEX_CASELESS, 0);
	const char *unexpected = call->command ? call->command[0] : call->extra[is_id];

	listing->id = is_id ? g_ascii_strdown(first, -1) : NULL;
	return !unexpected || fail(error,
				   "unexpected argument: %s\nA finding's id has 8 hex digits. See "
				   "`waitwho findings --help`.",
				   unexpected);
}

static bool parse_options(char **arguments, struct listing *listing, GError **error)
{
	auto_call struct call call = {0};
	g_autofree char *daemon = NULL;
	g_autofree char *since = NULL;
	g_autofree char *format = NULL;
	const GOptionEntry entries[] = {
		TEXT_OPTION("daemon", 0, &daemon),
		TEXT_OPTION("since", 0, &since),
		TEXT_OPTION("format", 0, &format),
		TEXT_OPTION("token-file", 0, &listing->token_file),
		FLAG_OPTION("help", 'h', &listing->wants_help),
		G_OPTION_ENTRY_NULL,
	};

	if (!parse_arguments(arguments, entries, &call, listing->notes, error))
		return false;
	if (listing->wants_help ||
	    (read_id(&call, listing, error) &&
	     (listing->daemon = parse_address("--daemon", daemon ?: DEFAULT_ADDRESS, error)) &&
	     (!since || (listing->since = time_for_query("--since", since, error))) &&
	     read_text_or_json(format, "findings", &listing->is_json, error)))
		return true;
	mention_environment(entries, error);
	return false;
}

static json_t *ask_for(const struct listing *listing, const char *path, const char *since,
		       GError **error)
{
	g_autoptr(GString) query = g_string_new("");

	if (since)
		add_parameter(query, "since", since);

	struct reply *reply = ask(&(struct question){listing->daemon, listing->token, path,
						     since ? query->str : NULL, .signals = -1},
				  error);
	json_t *answer =
		reply ? json_loadb(reply_body(reply)->str, reply_body(reply)->len, 0, NULL) : NULL;

	if (reply && !json_is_array(json_object_get(answer, "findings"))) {
		fail(error, "the answer is not a waitwho daemon's\nGive --daemon the address that "
			    "the daemon's --listen has.");
		json_decref(g_steal_pointer(&answer));
	}
	reply_free(reply);
	return answer;
}

static bool keep_only(json_t *findings, const char *id, GError **error)
{
	for (size_t i = json_array_size(findings); i-- > 0;)
		if (!g_str_equal(text_in(json_array_get(findings, i), "id"), id))
			json_array_remove(findings, i);
	return json_array_size(findings) ||
	       fail(error,
		    "the daemon has no finding %s\nLeave out the id to see those that it has.", id);
}

/* An empty list is no all-clear for what the daemon cannot see, or has not watched. */
static void write_limits(struct printer *printer, const struct listing *listing,
			 const json_t *overview)
{
	const json_t *reasons = json_object_get(overview, "unsure_because");
	int64_t starts_at = timestamp_from_json(json_object_get(overview, "history_since")),
		since = 0;

	if (listing->since)
		parse_past_time("--since", listing->since, g_get_real_time(), &since, NULL);
	if (since < starts_at)
		print_text(printer, 0, INK_DIM, "The daemon's history begins at %s.",
			   text_in(overview, "history_since"));
	if (json_array_size(reasons))
		print_text(printer, 0, INK_YELLOW, "It may be missing trouble now:");
	for (size_t i = 0; i < MIN(json_array_size(reasons), MAX_REASONS); i++)
		print_text(printer, INDENT, INK_PLAIN, "%s",
			   json_string_value(json_array_get(reasons, i)) ?: "");
	if (json_array_size(reasons) > MAX_REASONS)
		print_text(printer, INDENT, INK_DIM,
			   "The live page and `waitwho top` show more reasons.");
}

static void write_list(struct printer *printer, const json_t *answer)
{
	const json_t *findings = json_object_get(answer, "findings"), *finding;
	size_t index, open = 0;

	json_array_foreach(findings, index, finding)
		open += logged_is_open(finding);

	g_autofree char *count = words_count(open, "open finding");

	print_text(printer, 0, INK_BOLD, "%s, and %zu closed.", open ? count : "No open findings",
		   index - open);
	json_array_foreach(findings, index, finding) {
		print_blank(printer);
		write_logged_finding(printer, finding, index < MAX_IN_DETAIL ? FRAMES_IN_LIST : 0);
	}
	if (index)
		print_blank(printer);
	if (index > MAX_IN_DETAIL)
		print_text(printer, 0, INK_DIM, "`waitwho findings ID` shows one with its stacks.");
	if (number_in(answer, "left_out") > 0)
		print_text(printer, 0, INK_DIM, "%.0f older ones are left out.",
			   number_in(answer, "left_out"));
}

static bool list(struct listing *listing, GString *out, GError **error)
{
	if (listing->token_file && !(listing->token = read_token_file(listing->token_file, error)))
		return false;

	json_auto_t *answer = ask_for(listing, "/findings",
				      listing->since
					      ?: listing->id ? ALL_TIME
							     : NULL,
				      error);
	json_t *findings = json_object_get(answer, "findings");
	struct printer printer = {out, .colour = wants_colour(STDOUT_FILENO)};

	if (!answer || (listing->id && !keep_only(findings, listing->id, error)))
		return false;
	if (listing->is_json) {
		write_json(json_incref(answer), 2, out);
		return true;
	}
	if (listing->id) {
		write_logged_finding(&printer, json_array_get(findings, 0), FRAMES_ALONE);
		return true;
	}

	json_auto_t *overview = ask_for(listing, "/overview", NULL, error);

	write_list(&printer, answer);
	write_limits(&printer, listing, overview);
	return overview;
}

int run_findings(char **arguments)
{
	__attribute__((cleanup(listing_clear))) struct listing listing = {
		.notes = g_ptr_array_new_with_free_func(g_free)};
	g_autoptr(GError) error = NULL;
	g_autoptr(GString) text = g_string_new("");

	if (!parse_options(arguments, &listing, &error))
		return complain(EXIT_WRONG_CALL, error);
	if (listing.wants_help)
		return fputs(HELP, stdout) == EOF;
	print_notes(listing.notes);
	return list(&listing, text, &error) && output_write(NULL, text, &error)
		       ? EXIT_DONE
		       : complain(EXIT_CANNOT_PROFILE, error);
}
