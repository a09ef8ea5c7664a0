#include "serve/request.h"

#include <string.h>

#include "options/targets.h"
#include "options/times.h"
#include "options/values.h"
#include "report/printer.h"

#define DEFAULT_LOSSES_SINCE "1h"

struct request *request_new(enum request_type type, const struct detect_options *defaults)
{
	struct request *request = g_new(struct request, 1);
	bool is_profile = type == REQUEST_PROFILE;

	*request = (struct request){
		.type = type,
		.query = g_ptr_array_new_with_free_func(g_free),
		.socket = -1,
		.pids = array_new(sizeof(pid_t), NULL),
		.format = is_profile ? NULL : parse_format("format", "pprof", NULL),
		.files = g_ptr_array_new(),
		.formats = g_ptr_array_new(),
		.notes = g_ptr_array_new_with_free_func(g_free),
		.omissions = g_ptr_array_new_with_free_func(g_free),
		.unwatched = g_ptr_array_new_with_free_func(g_free),
		.recording = g_string_new(""),
		.view = type == REQUEST_MUTEX ? VIEW_HOLDERS : VIEW_WAITERS,
	};
	detect_options_init(&request->detect);
	request->detect.long_wait_seconds = defaults->long_wait_seconds;
	for_each_element(const struct ignore_rule, rule, defaults->ignored)
		*(struct ignore_rule *)array_add(request->detect.ignored) =
			(struct ignore_rule){rule->kind, g_strdup(rule->subject)};
	return request;
}

void request_free(struct request *request)
{
	g_ptr_array_unref(request->query);
	g_array_unref(request->pids);
	g_free(request->cgroup);
	g_free(request->pod);
	selector_free(request->selector);
	g_ptr_array_unref(request->files);
	g_ptr_array_unref(request->formats);
	g_ptr_array_unref(request->notes);
	g_ptr_array_unref(request->omissions);
	g_ptr_array_unref(request->unwatched);
	detect_options_clear(&request->detect);
	g_clear_error(&request->refusal);
	snapshot_free(request->snapshot);
	timeline_free(request->timeline);
	g_string_free(request->recording, true);
	g_clear_pointer(&request->findings, g_ptr_array_unref);
	g_clear_pointer(&request->samples, g_array_unref);
	if (request->body)
		g_string_free(request->body, true);
	past_free(request->past);
	g_free(request);
}

bool request_type_of(const char *path, enum request_type *type)
{
	static const char *const paths[] = {
		[REQUEST_FINDINGS] = "/findings",	[REQUEST_OVERVIEW] = "/overview",
		[REQUEST_LOSSES] = "/losses",		[REQUEST_PROFILE] = "/profile",
		[REQUEST_BLOCK] = "/debug/pprof/block", [REQUEST_MUTEX] = "/debug/pprof/mutex"};

	for (*type = 0; *type < G_N_ELEMENTS(paths); (*type)++)
		if (!strcmp(path, paths[*type]))
			return true;
	return false;
}

bool request_is_for_status(const struct request *request)
{
	return request->type <= REQUEST_OVERVIEW && !request->since;
}

void request_take_profile(struct request *request, const struct profile *profile,
			  struct recorder *recorder)
{
	if (recorder && !recorder_finish(recorder))
		g_ptr_array_add(
			request->notes,
			g_strdup_printf("the recording ends early, at the daemon's limit of %d MiB",
					MAX_RECORDING_MIB));
	request->snapshot = snapshot_ref(profile_snapshot(profile));
	request->findings = g_ptr_array_ref(profile_findings(profile));
}

enum verdict request_write_reports(const struct request *request, GString *out, GString *lengths)
{
	if (request->timeline)
		timeline_finish(request->timeline);

	auto_verdicts struct verdicts *verdicts =
		judge(request->snapshot, request->findings, &request->detect);
	struct report report = {request->snapshot,  request->findings, verdicts,
				request->colour,    request->view,     request->timeline,
				request->recording, request->columns};

	for_each_pointer(const struct report_format, format, request->formats) {
		g_autoptr(GString) part = g_string_new("");

		format->write(&report, part);
		g_string_append_len(out, part->str, (gssize)part->len);
		g_string_append_printf(lengths, "%s%zu", lengths->len ? " " : "", part->len);
		report.colour = false;
	}
	return verdicts->whole.verdict;
}

static bool read_columns(struct request *request, const char *value, GError **error)
{
	guint64 columns = 0;
	bool is_valid = g_ascii_string_to_unsigned(value, 10, MIN_PRINTER_WIDTH, MAX_PRINTER_WIDTH,
						   &columns, NULL);

	request->columns = (int)columns;
	return is_valid || fail(error, "columns: \"%s\" is not from %d to %d", value,
				MIN_PRINTER_WIDTH, MAX_PRINTER_WIDTH);
}

static bool read_selector(struct request *request, enum selector_kind kind, const char *value,
			  GError **error)
{
	if (request->selector)
		return fail(
			error,
			"more than one target\nGive one, or none for all that the daemon watches.");
	return (request->selector = selector_new(kind, selector_kind_name(kind), value, error));
}

static bool read_profile_parameter(struct request *request, const char *name, const char *value,
				   GError **error)
{
	if (!strcmp(name, "format"))
		return (request->format = parse_format(name, value, error));
	if (!strcmp(name, "file")) {
		g_ptr_array_add(request->files, (char *)value);
		return request->files->len <= MAX_REPORTS ||
		       fail(error,
			    "too many files\nThe daemon makes at most %d reports of a profile.",
			    MAX_REPORTS);
	}
	if ((!strcmp(name, "pod") && request->pod) || (!strcmp(name, "cgroup") && request->cgroup))
		return fail(error,
			    "more than one %s\nGive one, or none for all that the daemon watches.",
			    name);
	if (!strcmp(name, "pod"))
		return (request->pod = parse_pod(name, value, error));
	for (enum selector_kind kind = 0; kind < SELECT_CGROUP; kind++)
		if (!strcmp(name, selector_kind_name(kind)))
			return read_selector(request, kind, value, error);
	if (!strcmp(name, "columns"))
		return read_columns(request, value, error);
	if (!strcmp(name, "view"))
		return parse_view(name, value, &request->view, error);
	if (!strcmp(name, "long_wait"))
		return parse_duration(name, value, &request->detect.long_wait_seconds, error);
	if (!strcmp(name, "ignore"))
		return parse_ignore_rules(name, value, request->detect.ignored, error);
	if (!strcmp(name, "colour")) {
		request->colour = !strcmp(value, "1");
		return request->colour || !strcmp(value, "0") ||
		       fail(error, "colour: \"%s\" is neither 0 nor 1", value);
	}
	if (!strcmp(name, "cgroup")) {
		request->cgroup = g_strdup(value);
		return *value || fail(error, "cgroup is empty\nGive a cgroup's path.");
	}
	return fail(
		error,
		"unknown parameter: %s\nThe parameters are pid, name, unit, container, cgroup, "
		"pod, since, seconds, format, file, view, long_wait, ignore, colour and columns.",
		name);
}

static bool read_parameter(struct request *request, const char *name, const char *value,
			   GError **error)
{
	if (request->type == REQUEST_OVERVIEW)
		return fail(error, "unknown parameter: %s\nThis route takes none.", name);
	if (!strcmp(name, "since") && request->type <= REQUEST_PROFILE)
		return parse_past_time(name, value, g_get_real_time(), &request->since, error);
	if (request->type < REQUEST_PROFILE)
		return fail(error, "unknown parameter: %s\nThis route takes only since.", name);
	if (!strcmp(name, "pid"))
		return parse_pids(name, value, request->pids, error);
	if (!strcmp(name, "seconds"))
		return parse_duration(name, value, &request->seconds, error);
	if (request->type == REQUEST_PROFILE)
		return read_profile_parameter(request, name, value, error);
	/* Clients of Go's handlers send these. */
	if (!strcmp(name, "gc") || (!strcmp(name, "debug") && !strcmp(value, "0")))
		return true;
	return fail(error,
		    "unknown parameter: %s\nThe parameters are pid and seconds. For text, ask "
		    "/profile?format=folded.",
		    name);
}

/* For a parameter that takes one value. Returns the last, or NULL. */
static const char *note_repeats(struct request *request, const char *name)
{
	char *const *query = (char **)request->query->pdata;
	const char *last = NULL, *replaced = NULL;

	for (guint i = request->query->len; i > 0; i -= 2) {
		if (strcmp(query[i - 2], name) != 0)
			continue;
		last = last ?: query[i - 1];
		replaced = strcmp(last, query[i - 1]) != 0 ? query[i - 1] : replaced;
	}
	if (replaced)
		g_ptr_array_add(request->notes,
				g_strdup_printf("%s takes one value: \"%s\" replaces \"%s\"", name,
						last, replaced));
	return last;
}

static bool read_formats(struct request *request, GError **error)
{
	if (!request->files->len)
		g_ptr_array_add(request->files, "");
	if (!choose_formats(request->files, request->format, request->files->len == 1,
			    request->formats, request->notes, error))
		return false;
	if (note_repeats(request, "view") && !shows_one_view(request->formats))
		g_ptr_array_add(request->notes, g_strdup(UNUSED_VIEW));
	return true;
}

static bool settle_times(struct request *request, GError **error)
{
	const char *seconds = note_repeats(request, "seconds");

	note_repeats(request, "since");
	if (request->type == REQUEST_LOSSES && !request->since)
		parse_past_time("since", DEFAULT_LOSSES_SINCE, g_get_real_time(), &request->since,
				NULL);
	if (request->since)
		return true;
	if (request->type == REQUEST_PROFILE && !seconds)
		request->seconds = DEFAULT_DURATION_SECONDS;
	return request->seconds <= MAX_PROFILE_SECONDS ||
	       fail(error,
		    "seconds: \"%s\" is too long\nThe daemon profiles for at most %d seconds at a "
		    "time.",
		    seconds, MAX_PROFILE_SECONDS);
}

static bool read_parameters(struct request *request, GError **error)
{
	char *const *query = (char **)request->query->pdata;

	for (guint i = 0; i < request->query->len; i += 2)
		if (*query[i] && !read_parameter(request, query[i], query[i + 1], error))
			return false;
	if (!settle_times(request, error))
		return false;
	note_repeats(request, "format");
	note_repeats(request, "long_wait");
	note_repeats(request, "colour");
	return (request->pids->len > 0) + !!request->cgroup + !!request->pod +
			       !!request->selector <=
		       1 ||
	       fail(error, "more than one kind of target\nGive pid, name, unit, container, cgroup "
			   "or pod, or none for all "
			   "that the daemon watches.");
}

void request_read_query(struct request *request)
{
	if (!read_parameters(request, &request->refusal) ||
	    !read_formats(request, &request->refusal))
		request->status = HTTP_BAD_REQUEST;
	else if (!request->since && !resolve_targets(request->pids, &request->cgroup,
						     request->omissions, &request->refusal))
		request->status = HTTP_NOT_FOUND;
}
