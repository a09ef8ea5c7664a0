#include "serve/client.h"

#include <string.h>

#include "serve/channel.h"
#include "serve/request.h"
#include "serve/response.h"

#define CONNECT_TIMEOUT_SECONDS 5
/* Beyond the time that the answer is meant to take. */
#define ANSWER_TIMEOUT_SECONDS 30
#define MAX_REASON_BYTES 1024
#define READ_BYTES 16384

struct reply {
	struct response response;
};

void add_parameter(GString *query, const char *name, const char *value)
{
	g_string_append_printf(query, "%s%s=", query->len ? "&" : "", name);
	g_string_append_uri_escaped(query, value, NULL, false);
}

static const char *host_of(GUri *daemon)
{
	const char *host = g_uri_get_host(daemon);

	/* The daemon's own --listen will do as its address. */
	return !*host || !strcmp(host, "0.0.0.0") || !strcmp(host, "::") ? "localhost" : host;
}

static bool has_tls(GUri *daemon)
{
	return g_str_equal(g_uri_get_scheme(daemon), "https");
}

static char *request_text(const struct question *question)
{
	const char *host = host_of(question->daemon);
	int port = g_uri_get_port(question->daemon);
	GString *text = g_string_new("GET ");

	g_string_append_uri_escaped(text, g_uri_get_path(question->daemon),
				    G_URI_RESERVED_CHARS_ALLOWED_IN_PATH "%", false);
	g_string_append_printf(text, "%s%s%s HTTP/1.1\r\n", question->path,
			       question->query ? "?" : "", question->query ?: "");
	g_string_append_printf(text, strchr(host, ':') ? "Host: [%.*s]" : "Host: %.*s",
			       (int)strcspn(host, "%"), host);
	if (port != (has_tls(question->daemon) ? 443 : 80))
		g_string_append_printf(text, ":%d", port);
	if (question->token)
		g_string_append_printf(text, "\r\nAuthorization: Bearer %s", question->token);
	return g_string_free(g_string_append(text, "\r\nAccept: */*\r\n\r\n"), false);
}

static bool read_response(struct channel *channel, struct patience patience, bool can_finish_early,
			  struct response *response, GError **error)
{
	while (response->expects != RESPONSE_COMPLETE) {
		char bytes[READ_BYTES];
		bool is_interrupted = false;
		int count = channel_read(channel, bytes, sizeof(bytes), patience, &is_interrupted,
					 error);

		if (is_interrupted && can_finish_early) {
			can_finish_early = false;
			g_clear_error(error);
			if (!channel_write(channel, FINISH_NOW, patience, error))
				return false;
		} else if (count < 0 || !response_add(response, bytes, (size_t)count, error)) {
			return false;
		}
	}

	const char *length = response_header(response, BYTES_HEADER, 0);

	return !length || response->body->len >= g_ascii_strtoull(length, NULL, 10) ||
	       fail(error, "the answer was cut off after %zu of %.20s bytes", response->body->len,
		    length);
}

/* It uses no proxy from the environment: that would see the token, and be no loopback peer. */
static bool get(const struct question *question, struct response *response, GError **error)
{
	GUri *daemon = question->daemon;
	double now = monotonic_seconds();
	const struct patience to_connect = {now + CONNECT_TIMEOUT_SECONDS, question->signals};
	const struct patience to_answer = {now + question->seconds + ANSWER_TIMEOUT_SECONDS,
					   question->signals};
	g_autofree char *request = request_text(question);
	struct channel *channel = channel_open(host_of(daemon), g_uri_get_port(daemon),
					       has_tls(daemon), to_connect, error);
	bool is_answered =
		channel && channel_write(channel, request, to_answer, error) &&
		read_response(channel, to_answer, question->is_live_profile, response, error);

	channel_close(channel);
	return is_answered;
}

/* For an answer that no daemon gave. */
static bool explain_stranger(const struct reply *reply, const char *address, GError **error)
{
	int status = reply->response.status;

	if (status >= HTTP_BAD_GATEWAY && status <= HTTP_GATEWAY_TIMEOUT)
		return fail(
			error,
			"%s answered with status %d, as a proxy does that gets no answer\nCheck "
			"that `waitwho daemon` runs behind it, and that the proxy's timeout is "
			"longer than a profile.",
			address, status);
	if (status != HTTP_OK && reply_header(reply, "Location", 0))
		return fail(error,
			    "%s answered with a redirect (%d), which waitwho does not follow\nGive "
			    "--daemon the address that it leads to, which may start with https://.",
			    address, status);
	return fail(error,
		    "%s answered with status %d, and is no waitwho daemon\nGive --daemon the "
		    "address that the daemon's --listen has.",
		    address, status);
}

static bool check_status(const struct reply *reply, const char *address, const char *needed_header,
			 GError **error)
{
	const char *type = reply_header(reply, "Content-Type", 0);
	int status = reply->response.status;

	if (status == HTTP_OK && (needed_header ? !!reply_header(reply, needed_header, 0)
						: !g_strcmp0(type, JSON_MEDIA_TYPE)))
		return true;
	if (status == HTTP_OK || g_strcmp0(type, TEXT_MEDIA_TYPE) != 0)
		return explain_stranger(reply, address, error);

	g_autofree char *reason = g_strchomp(g_strndup(reply_body(reply)->str, MAX_REASON_BYTES));

	return fail(error, "the daemon at %s refused (%d): %s", address, status, reason);
}

struct reply *ask(const struct question *question, GError **error)
{
	struct reply *reply = g_new(struct reply, 1);
	g_autofree char *address = g_uri_to_string(question->daemon);
	g_autoptr(GError) problem = NULL;

	response_init(&reply->response);
	if (!get(question, &reply->response, &problem))
		fail(error,
		     "no report from the daemon at %s: %s\nCheck that `waitwho daemon` runs and "
		     "listens there%s.%s",
		     address, problem->message,
		     question->is_live_profile ? ", or leave out --daemon" : "",
		     has_tls(question->daemon)
			     ? " https needs a proxy in front of it, and SSL_CERT_FILE for a "
			       "private authority."
			     : "");
	if (problem ||
	    !check_status(reply, address,
			  g_str_equal(question->path, "/profile") ? SEVERITY_HEADER : NULL, error))
		g_clear_pointer(&reply, reply_free);
	return reply;
}

void reply_free(struct reply *reply)
{
	if (reply)
		response_clear(&reply->response);
	g_free(reply);
}

GString *reply_body(const struct reply *reply)
{
	return reply->response.body;
}

const char *reply_header(const struct reply *reply, const char *name, size_t index)
{
	return response_header(&reply->response, name, index);
}
