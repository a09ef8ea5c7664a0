#include "cli/remote.h"

#include <curl/curl.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/words.h"
#include "cli/cli.h"
#include "options/token.h"
#include "options/values.h"
#include "serve/request.h"

#define CONNECT_TIMEOUT_SECONDS 5L
/* Beyond the profile's own length. */
#define ANSWER_TIMEOUT_SECONDS 30L
#define MAX_REASON_BYTES 1024

struct exchange {
	CURL *curl;
	int socket;
	int signals;
	bool was_interrupted;
};

static void add_parameter(GString *query, const char *name, const char *value)
{
	g_string_append_printf(query, "%s%s=", query->len ? "&" : "", name);
	g_string_append_uri_escaped(query, value, NULL, false);
}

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

static char *profile_url(const struct profile_options *options, bool colour)
{
	const struct shared_options *shared = &options->shared;
	const char *host = g_uri_get_host(options->daemon);
	g_autofree char *path = g_strconcat(g_uri_get_path(options->daemon), "/profile", NULL);
	g_autoptr(GString) query = g_string_new("");

	g_string_printf(query, "seconds=%.3f&colour=%d", options->duration_seconds, colour);
	add_formats(query, options);
	for_each_element(const pid_t, pid, shared->pids)
		g_string_append_printf(query, "&pid=%d", *pid);
	if (shared->cgroup)
		add_cgroup(query, shared->cgroup);
	if (options->pod)
		add_parameter(query, "pod", options->pod);
	if (shared->given.long_wait)
		add_parameter(query, "long_wait", shared->given.long_wait);
	for (char **rule = shared->given.ignored; rule && *rule; rule++)
		add_parameter(query, "ignore", *rule);
	/* The daemon's own --listen will do as its address. */
	if (!*host || !strcmp(host, "0.0.0.0") || !strcmp(host, "::"))
		host = "127.0.0.1";
	return g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(options->daemon), NULL, host,
			  g_uri_get_port(options->daemon), path, query->str, NULL);
}

static size_t on_data(char *bytes, size_t size, size_t count, void *body)
{
	g_string_append_len(body, bytes, (gssize)(size * count));
	return size * count;
}

static int on_socket(void *exchange, curl_socket_t socket, curlsocktype purpose)
{
	(void)purpose;
	((struct exchange *)exchange)->socket = socket;
	return CURL_SOCKOPT_OK;
}

static bool ask_to_finish(struct exchange *exchange)
{
	bool is_first = !exchange->was_interrupted;

	exchange->was_interrupted = true;
	return is_first && send(exchange->socket, FINISH_NOW, strlen(FINISH_NOW), MSG_NOSIGNAL) > 0;
}

static CURLcode perform(struct exchange *exchange)
{
	struct curl_waitfd signals = {exchange->signals, CURL_WAIT_POLLIN, 0};
	struct signalfd_siginfo received;
	CURLM *transfers = curl_multi_init();
	int running = 1;

	curl_multi_add_handle(transfers, exchange->curl);
	while (!curl_multi_perform(transfers, &running) && running) {
		curl_multi_poll(transfers, &signals, 1, INT_MAX, NULL);
		if (read(exchange->signals, &received, sizeof(received)) > 0 &&
		    !ask_to_finish(exchange))
			break;
	}

	const CURLMsg *done = curl_multi_info_read(transfers, &running);
	CURLcode result = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;

	curl_multi_remove_handle(transfers, exchange->curl);
	curl_multi_cleanup(transfers);
	return result;
}

static CURLcode get(struct exchange *exchange, const char *url, const char *token, double seconds,
		    GString *body)
{
	CURL *curl = exchange->curl;

	curl_easy_setopt(curl, CURLOPT_URL, url);
	/* A proxy would see the token, and would not be a loopback peer. */
	curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
	curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
	curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)seconds + ANSWER_TIMEOUT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
	curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, on_socket);
	curl_easy_setopt(curl, CURLOPT_SOCKOPTDATA, exchange);
	return perform(exchange);
}

static const char *header_of(CURL *curl, const char *name)
{
	struct curl_header *header;

	return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) ? NULL : header->value;
}

static bool read_answer(CURL *curl, const char *address, const GString *body,
			struct outcome *outcome, GError **error)
{
	const char *severity = header_of(curl, SEVERITY_HEADER);
	const char *type = NULL;
	long status = 0;

	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
	if (status == HTTP_OK && severity) {
		if (!parse_severity(severity, &outcome->worst, NULL))
			outcome->worst = SEVERITY_NONE;
		outcome->is_unsure =
			!outcome->worst && g_strcmp0(header_of(curl, VERDICT_HEADER),
						     verdict_name(VERDICT_HEALTHY)) != 0;
		outcome->had_no_process = !g_strcmp0(header_of(curl, PROCESSES_HEADER), "0");
		return true;
	}
	if (status == HTTP_OK || g_strcmp0(type, TEXT_MEDIA_TYPE) != 0)
		return fail(error,
			    "%s answered with status %ld, and is no waitwho daemon\nGive --daemon "
			    "the address that the daemon's --listen has.",
			    address, status);

	g_autofree char *reason = g_strchomp(g_strndup(body->str, MAX_REASON_BYTES));

	return fail(error, "the daemon at %s refused (%ld): %s", address, status, reason);
}

static void print_daemons_notes(CURL *curl)
{
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	struct curl_header *note;

	while (!curl_easy_header(curl, NOTE_HEADER, notes->len, CURLH_HEADER, -1, &note))
		g_ptr_array_add(notes, g_strdup(note->value));
	print_notes(notes);
}

static bool split_reports(CURL *curl, const GString *body, guint count, GPtrArray *reports,
			  GError **error)
{
	g_auto(GStrv) lengths = g_strsplit(header_of(curl, LENGTHS_HEADER) ?: "", " ", 0);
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

	g_autofree char *url = profile_url(options, colour);
	g_autofree char *address = g_uri_to_string(options->daemon);
	g_autofree char *duration = words_duration(options->duration_seconds);
	g_autoptr(GString) body = g_string_new("");
	struct exchange exchange = {curl_easy_init(), -1, signals, false};

	if (isatty(STDERR_FILENO))
		fprintf(stderr, "Asking the daemon to watch for %s. Ctrl-C reports now.\n",
			duration);

	CURLcode result = get(&exchange, url, token, options->duration_seconds, body);
	bool answered =
		result ? fail(error,
			      "no report from the daemon at %s: %s\nCheck that `waitwho "
			      "daemon` runs and listens there, or leave out --daemon.",
			      address,
			      result == CURLE_ABORTED_BY_CALLBACK ? "interrupted"
								  : curl_easy_strerror(result))
		       : read_answer(exchange.curl, address, body, outcome, error) &&
				 split_reports(exchange.curl, body, options->output.formats->len,
					       reports, error);

	if (answered)
		print_daemons_notes(exchange.curl);
	curl_easy_cleanup(exchange.curl);
	return answered;
}
