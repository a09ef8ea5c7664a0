#include "cli/remote.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/words.h"
#include "cli/cli.h"
#include "options/token.h"
#include "options/values.h"
#include "serve/client.h"
#include "serve/request.h"

/* That a week of a large node may take to read. */
#define PAST_SECONDS 600

/* The daemon has another working directory. Any other path is for it to resolve. */
static void add_cgroup(GString *query, const char *path)
{
	g_autofree char *members = g_build_filename(path, "cgroup.procs", NULL);
	g_autofree char *absolute =
		*path && !access(members, F_OK) ? g_canonicalize_filename(path, NULL) : NULL;

	add_parameter(query, "cgroup", absolute ?: path);
}

/* Several are asked for as files, but by made-up names, since --format may have chosen them. */
static void add_formats(GString *query, const struct profile_options *options)
{
	for_each_pointer(const struct report_format, format, options->output.formats)
		if (options->output.formats->len == 1)
			add_parameter(query, "format", format->name);
		else
			add_parameter(query, "file", format->extensions[0]);
	if (shows_one_view(options->output.formats))
		add_parameter(query, "view", view_name(options->output.view));
}

static GString *profile_query(const struct profile_options *options, bool colour)
{
	const struct shared_options *shared = &options->shared;
	GString *query = g_string_new("");

	g_string_printf(query, "colour=%d", colour);
	if (isfinite(options->duration_seconds))
		g_string_append_printf(query, "&seconds=%.3f", options->duration_seconds);
	if (options->since)
		add_parameter(query, "since", options->since);
	add_formats(query, options);
	for_each_element(const pid_t, pid, shared->pids)
		g_string_append_printf(query, "&pid=%d", *pid);
	if (shared->cgroup)
		add_cgroup(query, shared->cgroup);
	if (shared->pod)
		add_parameter(query, "pod", shared->pod);
	if (shared->selector)
		add_parameter(query, selector_kind_name(selector_kind(shared->selector)),
			      selector_text(shared->selector));
	if (shared->given.long_wait)
		add_parameter(query, "long_wait", shared->given.long_wait);
	for (char **rule = shared->given.ignored; rule && *rule; rule++)
		add_parameter(query, "ignore", *rule);
	return query;
}

static void read_outcome(const struct reply *reply, struct outcome *outcome)
{
	if (!parse_severity(reply_header(reply, SEVERITY_HEADER, 0), &outcome->worst, NULL))
		outcome->worst = SEVERITY_NONE;
	outcome->is_unsure = !outcome->worst && g_strcmp0(reply_header(reply, VERDICT_HEADER, 0),
							  verdict_name(VERDICT_HEALTHY)) != 0;
	outcome->had_no_process = !g_strcmp0(reply_header(reply, PROCESSES_HEADER, 0), "0");
}

static void print_daemons_notes(const struct reply *reply)
{
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);

	for (const char *note; (note = reply_header(reply, NOTE_HEADER, notes->len));)
		g_ptr_array_add(notes, g_strdup(note));
	print_notes(notes);
}

static bool split_reports(const struct reply *reply, guint count, GPtrArray *reports,
			  GError **error)
{
	const GString *body = reply_body(reply);
	g_auto(GStrv) lengths = g_strsplit(reply_header(reply, LENGTHS_HEADER, 0) ?: "", " ", 0);
	guint64 start = 0, length = body->len;

	for (guint i = 0; i < count; i++, start += length) {
		if (count > 1 && (g_strv_length(lengths) != count ||
				  !g_ascii_string_to_unsigned(lengths[i], 10, 0, body->len - start,
							      &length, NULL)))
			return fail(error, "the daemon did not send a report for each -o\nUpgrade "
					   "the daemon, or give one -o.");
		g_ptr_array_add(reports, g_string_new_len(body->str + start, (gssize)length));
	}
	return true;
}

bool ask_daemon(const struct profile_options *options, bool colour, int signals, GPtrArray *reports,
		struct outcome *outcome, GError **error)
{
	g_autofree char *token =
		options->token_file ? read_token_file(options->token_file, error) : NULL;

	if (options->token_file && !token)
		return false;

	g_autoptr(GString) query = profile_query(options, colour);
	g_autofree char *duration =
		options->since ? NULL : words_duration(options->duration_seconds);

	if (duration && isatty(STDERR_FILENO))
		fprintf(stderr, "Asking the daemon to watch for %s. Ctrl-C reports now.\n",
			duration);

	struct reply *reply =
		ask(&(struct question){options->daemon, token, "/profile", query->str,
				       options->since ? PAST_SECONDS : options->duration_seconds,
				       signals, !options->since},
		    error);
	bool answered = reply && split_reports(reply, options->output.formats->len, reports, error);

	if (answered) {
		read_outcome(reply, outcome);
		print_daemons_notes(reply);
	}
	reply_free(reply);
	return answered;
}
