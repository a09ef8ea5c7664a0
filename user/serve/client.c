#include "serve/client.h"

#include <curl/curl.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "serve/request.h"

#define CONNECT_TIMEOUT_SECONDS 5L
/* Beyond the time that the answer is meant to take. */
#define ANSWER_TIMEOUT_SECONDS 30L
#define MAX_REASON_BYTES 1024

struct reply {
	CURL *curl;
	GString *body;
	int socket;
	int signals;
	bool can_finish_early;
};

void add_parameter(GString *query, const char *name, const char *value)
{
	g_string_append_printf(query, "%s%s=", query->len ? "&" : "", name);
	g_string_append_uri_escaped(query, value, NULL, false);
}

static char *url_of(const struct question *question)
{
	GUri *daemon = question->daemon;
	const char *host = g_uri_get_host(daemon);
	g_autofree char *path = g_strconcat(g_uri_get_path(daemon), question->path, NULL);

	/* The daemon's own --listen will do as its address. */
	if (!*host || !strcmp(host, "0.0.0.0") || !strcmp(host, "::"))
		host = "127.0.0.1";
	return g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(daemon), NULL, host,
			  g_uri_get_port(daemon), path, question->query, NULL);
}

static size_t on_data(char *bytes, size_t size, size_t count, void *body)
{
	g_string_append_len(body, bytes, (gssize)(size * count));
	return size * count;
}

static int on_socket(void *reply, curl_socket_t socket, curlsocktype purpose)
{
	(void)purpose;
	((struct reply *)reply)->socket = socket;
	return CURL_SOCKOPT_OK;
}

static bool ask_to_finish(struct reply *reply)
{
	bool is_first = reply->can_finish_early;

	reply->can_finish_early = false;
	return is_first && send(reply->socket, FINISH_NOW, strlen(FINISH_NOW), MSG_NOSIGNAL) > 0;
}

static CURLcode perform(struct reply *reply)
{
	struct curl_waitfd signals = {reply->signals, CURL_WAIT_POLLIN, 0};
	struct signalfd_siginfo received;
	CURLM *transfers = curl_multi_init();
	int running = 1;

	curl_multi_add_handle(transfers, reply->curl);
	while (!curl_multi_perform(transfers, &running) && running) {
		curl_multi_poll(transfers, &signals, reply->signals >= 0, INT_MAX, NULL);
		if (read(reply->signals, &received, sizeof(received)) > 0 && !ask_to_finish(reply))
			break;
	}

	const CURLMsg *done = curl_multi_info_read(transfers, &running);
	CURLcode result = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;

	curl_multi_remove_handle(transfers, reply->curl);
	curl_multi_cleanup(transfers);
	return result;
}

static CURLcode get(struct reply *reply, const struct question *question)
{
	g_autofree char *url = url_of(question);
	CURL *curl = reply->curl;

	curl_easy_setopt(curl, CURLOPT_URL, url);
	/* A proxy would see the token, and would not be a loopback peer. */
	curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
	curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, question->token);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)question->seconds + ANSWER_TIMEOUT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply->body);
	curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, on_socket);
	curl_easy_setopt(curl, CURLOPT_SOCKOPTDATA, reply);
	return perform(reply);
}

static bool check_status(const struct reply *reply, const char *address, const char *needed_header,
			 GError **error)
{
	const char *type = NULL;
	long status = 0;

	curl_easy_getinfo(reply->curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(reply->curl, CURLINFO_CONTENT_TYPE, &type);
	if (status == HTTP_OK && (needed_header ? !!reply_header(reply, needed_header, 0)
						: !g_strcmp0(type, JSON_MEDIA_TYPE)))
		return true;
	if (status == HTTP_OK || g_strcmp0(type, TEXT_MEDIA_TYPE) != 0)
		return fail(error,
			    "%s answered with status %ld, and is no waitwho daemon\nGive --daemon "
			    "the address that the daemon's --listen has.",
			    address, status);

	g_autofree char *reason = g_strchomp(g_strndup(reply->body->str, MAX_REASON_BYTES));

	return fail(error, "the daemon at %s refused (%ld): %s", address, status, reason);
}

struct reply *ask(const struct question *question, GError **error)
{
	struct reply *reply = g_new(struct reply, 1);
	g_autofree char *address = g_uri_to_string(question->daemon);

	*reply = (struct reply){curl_easy_init(), g_string_new(""), -1, question->signals,
				question->is_live_profile};

	CURLcode result = get(reply, question);

	if (result)
		fail(error,
		     "no report from the daemon at %s: %s\nCheck that `waitwho daemon` runs and "
		     "listens there%s.",
		     address,
		     result == CURLE_ABORTED_BY_CALLBACK ? "interrupted"
							 : curl_easy_strerror(result),
		     question->is_live_profile ? ", or leave out --daemon" : "");
	if (result ||
	    !check_status(reply, address,
			  g_str_equal(question->path, "/profile") ? SEVERITY_HEADER : NULL, error))
		g_clear_pointer(&reply, reply_free);
	return reply;
}

void reply_free(struct reply *reply)
{
	if (!reply)
		return;
	curl_easy_cleanup(reply->curl);
	g_string_free(reply->body, true);
	g_free(reply);
}

GString *reply_body(const struct reply *reply)
{
	return reply->body;
}

const char *reply_header(const struct reply *reply, const char *name, size_t index)
{
	struct curl_header *header;

	return curl_easy_header(reply->curl, name, index, CURLH_HEADER, -1, &header)
		       ? NULL
		       : header->value;
}
