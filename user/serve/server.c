#include "serve/server.h"

#include <errno.h>
#include <malloc.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>

#include "options/address.h"
#include "serve/access.h"
#include "serve/answers.h"
#include "serve/connections.h"
#include "serve/past_requests.h"

#define POOL_THREADS 2
#define IDLE_TIMEOUT_SECONDS 20
/* Far more than a few profiles and their scrapers need. */
#define MAX_REQUESTS 64
/* Of those. A disk that hangs must leave room for the others. */
#define MAX_QUEUED_PAST_REQUESTS 16
/* How long a stopping daemon tries to get its last answers out. */
#define FAREWELL_MICROSECONDS 200000
/* Between two tries to accept a client while there is no descriptor for it. */
#define SHORTAGE_PAUSE_MICROSECONDS 50000
/* An interval comes each second, and at the least every few. Loading the BPF programs counts as
 * one. */
static const double MAX_STATUS_AGE_SECONDS = 30;

struct server {
	struct server_options options;
	struct MHD_Daemon *http;
	struct request_queue *queue;
	GThreadPool *pool;
	GThreadPool *past_pool; /* for the requests that read the history */

	GMutex lock; /* guards the four below */
	struct status *status;
	unsigned int requests; /* whose connections are suspended */
	unsigned int unsent;   /* requests whose answers have yet to leave */
	bool is_stopping;
	GCond request_done;

	/* The HTTP thread's own. The scrapes of one second share a response. */
	GQueue connections;
	struct status *scraped_status;
	struct MHD_Response *scrape;
};

struct exchange {
	struct MHD_Connection *connection;
	enum http_status status;
	struct MHD_Response *response; /* NULL until there is an answer */
	bool is_request;
};

static struct status *latest_status(struct server *server)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);

	return status_ref(server->status);
}

void server_publish(struct server *server, struct status *status)
{
	g_mutex_lock(&server->lock);

	struct status *old = server->status;

	server->status = status;
	g_mutex_unlock(&server->lock);
	status_unref(old);
}

static void answer_in_pool(struct server *server, struct request *request)
{
	struct exchange *exchange = request->exchange;
	struct status *status = latest_status(server);

	exchange->status = request->status;
	exchange->response = answer_request(request, status);
	status_unref(status);
	request_free(request);
	MHD_resume_connection(exchange->connection);
	g_mutex_lock(&server->lock);
	server->requests--;
	g_cond_signal(&server->request_done);
	g_mutex_unlock(&server->lock);
}

static void work_on_past(void *request, void *data)
{
	struct server *server = data;
	struct status *status = latest_status(server);
	bool is_large = ((struct request *)request)->type == REQUEST_PROFILE;

	look_up_past(request, server->options.store, status);
	status_unref(status);
	answer_in_pool(server, request);
	if (is_large)
		malloc_trim(0);
}

static void ask_history(struct server *server, struct request *request)
{
	if (g_thread_pool_unprocessed(server->past_pool) < MAX_QUEUED_PAST_REQUESTS) {
		g_thread_pool_push(server->past_pool, request, NULL);
		return;
	}
	fail(&request->refusal, "too many requests wait for the history\nTry again in a moment. If "
				"this lasts, check the disk of --state-dir.");
	request->status = HTTP_TOO_MANY_REQUESTS;
	answer_in_pool(server, request);
}

/* A request comes here twice if it needs the engine: to be read, and to be answered. */
static void work_on_request(void *data, void *server)
{
	struct request *request = data;

	if (!request->status)
		request_read_query(request);
	if (!request->status && request_is_for_status(request))
		request->status = HTTP_OK;
	if (request->status)
		answer_in_pool(server, request);
	else if (request->since)
		ask_history(server, request);
	else
		request_queue_submit(server_request_queue(server), request);
}

static void give_to_pool(void *server, struct request *request)
{
	g_thread_pool_push(((struct server *)server)->pool, request, NULL);
}

static void reply(struct exchange *exchange, enum http_status status, const char *text)
{
	exchange->status = status;
	exchange->response = answer_text(text);
}

/* A zero byte is spelled out, or what comes before it would pass for the whole. */
static char *query_text(const char *bytes, size_t size)
{
	GString *text = g_string_new("");

	for (size_t i = 0; i < size; i++)
		g_string_append_len(text, bytes[i] ? &bytes[i] : "%00", bytes[i] ? 1 : -1);
	return g_string_free(text, false);
}

static enum MHD_Result add_parameter(void *query, enum MHD_ValueKind kind, const char *name,
				     size_t name_size, const char *value, size_t value_size)
{
	(void)kind;
	g_ptr_array_add(query, query_text(name, name_size));
	g_ptr_array_add(query, query_text(value, value_size));
	return MHD_YES;
}

/* Returns false if it has suspended the request. */
static bool place_request(struct server *server, struct exchange *exchange, enum request_type type)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);

	if (server->is_stopping) {
		reply(exchange, HTTP_UNAVAILABLE, "the daemon is stopping");
		return true;
	}
	if (server->requests >= MAX_REQUESTS) {
		reply(exchange, HTTP_TOO_MANY_REQUESTS,
		      "too many requests at once\nTry again in a moment.");
		MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
		return true;
	}

	struct request *request = request_new(type, server->options.detect);

	server->requests++;
	server->unsent++;
	exchange->is_request = true;
	request->exchange = exchange;
	request->socket = connection_socket(exchange->connection);
	MHD_get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, add_parameter,
				    request->query);
	connections_touch(&server->connections, exchange->connection, true);
	MHD_suspend_connection(exchange->connection);
	give_to_pool(server, request);
	return false;
}

static bool is_allowed(const struct server *server, struct MHD_Connection *connection)
{
	const struct sockaddr *address =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
			->client_addr;
	socklen_t size = address->sa_family == AF_INET ? sizeof(struct sockaddr_in)
						       : sizeof(struct sockaddr_in6);
	char peer[NI_MAXHOST] = "";

	getnameinfo(address, size, peer, sizeof(peer), NULL, 0, NI_NUMERICHOST);
	return may_see_stacks(
		(struct credentials){peer,
				     MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
								 MHD_HTTP_HEADER_HOST),
				     MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
								 MHD_HTTP_HEADER_AUTHORIZATION),
				     is_loopback_host(peer) &&
					     is_from_trusted_user(connection_socket(connection))},
		server->options.token);
}

static void turn_away(const struct server *server, struct exchange *exchange)
{
	g_autofree char *refusal = g_strconcat(
		"this route shows stacks, so it answers only root and the group " READERS_GROUP
		", at localhost, or a token\nOn the daemon's machine use sudo, or join the group: "
		"`sudo groupadd -f " READERS_GROUP "; sudo usermod -aG " READERS_GROUP " $USER`. ",
		server->options.token ? "Or send `Authorization: Bearer TOKEN`; for `waitwho "
					"profile`, give --token-file."
				      : "From elsewhere use a port-forward, or start the daemon "
					"with --token-file.",
		NULL);

	reply(exchange, server->options.token ? HTTP_UNAUTHORIZED : HTTP_FORBIDDEN, refusal);
	if (server->options.token)
		MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
					"Bearer");
}

static void check_health(struct server *server, struct exchange *exchange, bool needs_sweep)
{
	struct status *status = latest_status(server);

	if (monotonic_seconds() - status->taken_at > MAX_STATUS_AGE_SECONDS)
		reply(exchange, HTTP_UNAVAILABLE, "the engine has stalled");
	else if (needs_sweep && status->own.swept_at <= 0)
		reply(exchange, HTTP_UNAVAILABLE, "the engine has not swept its targets yet");
	else
		reply(exchange, HTTP_OK, "ok");
	status_unref(status);
}

/*
 * Once accept has lacked a descriptor, the library takes no connection until one closes, which a
 * scraper's never would.
 */
static struct MHD_Response *yielding(const struct server *server, struct MHD_Response *response)
{
	if (poll(&(struct pollfd){server->options.listener, POLLIN, 0}, 1, 0) > 0)
		MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	return response;
}

static struct MHD_Response *scrape(struct server *server)
{
	struct status *status = latest_status(server);

	if (status != server->scraped_status) {
		g_clear_pointer(&server->scrape, MHD_destroy_response);
		server->scrape = yielding(server, answer_metrics(status));
	}
	status_unref(server->scraped_status);
	server->scraped_status = status;
	return server->scrape;
}

/* Returns true if the request has its answer. */
static bool route(struct server *server, struct exchange *exchange, const char *path)
{
	enum request_type type;
	bool is_request = request_type_of(path, &type);

	if (!strcmp(path, "/healthz") || !strcmp(path, "/readyz"))
		check_health(server, exchange, !strcmp(path, "/readyz"));
	else if (!is_request && strcmp(path, "/") != 0)
		reply(exchange, HTTP_NOT_FOUND, "no such route\nThe routes are listed at /.");
	else if (!is_allowed(server, exchange->connection))
		turn_away(server, exchange);
	else if (is_request)
		return place_request(server, exchange, type);
	else
		*exchange = (struct exchange){exchange->connection, HTTP_OK,
					      .response = answer_live_page()};
	return true;
}

/* Called at the headers, for each piece of a body, at the request's end, and after a suspension. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *body, size_t *body_size, void **state)
{
	struct server *server = context;
	struct exchange *exchange = *state;

	(void)version, (void)body;
	if (!exchange) {
		exchange = *state = g_new(struct exchange, 1);
		*exchange = (struct exchange){.connection = connection};
		/* An answer at this point closes the connection, which only a refusal should. */
		if (!strcmp(method, MHD_HTTP_METHOD_GET) || !strcmp(method, MHD_HTTP_METHOD_HEAD))
			return MHD_YES;
		reply(exchange, HTTP_METHOD_NOT_ALLOWED, "every route takes GET");
		MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	} else if (*body_size) {
		*body_size = 0;
		return MHD_YES;
	}
	connections_touch(&server->connections, connection, false);
	if (!exchange->response && !strcmp(path, "/metrics"))
		return MHD_queue_response(connection, HTTP_OK, scrape(server));
	/* Once it is suspended, the request is the pool's. */
	if (!exchange->response && !route(server, exchange, path))
		return MHD_YES;
	return MHD_queue_response(connection, exchange->status,
				  yielding(server, exchange->response));
}

static void note_sent(struct server *server)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);

	server->unsent--;
	g_cond_signal(&server->request_done);
}

static void on_completion(void *server, struct MHD_Connection *connection, void **state,
			  enum MHD_RequestTerminationCode reason)
{
	struct exchange *exchange = g_steal_pointer(state);

	(void)connection, (void)reason;
	if (exchange && exchange->is_request)
		note_sent(server);
	if (exchange && exchange->response)
		MHD_destroy_response(exchange->response);
	g_free(exchange);
}

/*
 * With no connection open, the library retries an accept that lacked a descriptor at once, and for
 * ever. Its logger is the only code of ours that it calls in between, so that is where to wait.
 */
static void pause_in_shortage(void *context, const char *format, va_list arguments)
{
	(void)context, (void)format, (void)arguments;
	if (lacks_descriptors())
		g_usleep(SHORTAGE_PAUSE_MICROSECONDS);
}

struct server *server_start(struct server_options options, struct status *status, GError **error)
{
	struct server *server = g_new(struct server, 1);

	*server = (struct server){options, .status = status};
	server->queue = request_queue_new(options.event_fd, options.node, give_to_pool, server);
	server->pool = g_thread_pool_new(work_on_request, server, POOL_THREADS, true, NULL);
	server->past_pool = g_thread_pool_new(work_on_past, server, POOL_THREADS, true, NULL);
	server->http = MHD_start_daemon(
		MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG, 0,
		NULL, NULL, on_request, server, MHD_OPTION_EXTERNAL_LOGGER, pause_in_shortage, NULL,
		MHD_OPTION_LISTEN_SOCKET, options.listener, MHD_OPTION_CONNECTION_LIMIT,
		2 * (MAX_CONNECTIONS + MAX_REQUESTS), MHD_OPTION_CONNECTION_TIMEOUT,
		IDLE_TIMEOUT_SECONDS, MHD_OPTION_NOTIFY_CONNECTION, connections_notify,
		&server->connections, MHD_OPTION_NOTIFY_COMPLETED, on_completion, server,
		MHD_OPTION_END);
	if (server->http)
		return server;
	fail(error, "cannot start the HTTP server: %s\nCheck the limits on open files and threads.",
	     g_strerror(errno));
	server_stop(server);
	return NULL;
}

void server_stop(struct server *server)
{
	if (!server)
		return;
	request_queue_close(server->queue);
	/* The library cannot stop while a connection is suspended. */
	g_mutex_lock(&server->lock);
	server->is_stopping = true;
	while (server->requests)
		g_cond_wait(&server->request_done, &server->lock);

	gint64 deadline = g_get_monotonic_time() + FAREWELL_MICROSECONDS;

	while (server->unsent && g_cond_wait_until(&server->request_done, &server->lock, deadline))
		;
	g_mutex_unlock(&server->lock);
	g_thread_pool_free(server->pool, false, true);
	g_thread_pool_free(server->past_pool, false, true);
	g_clear_pointer(&server->http, MHD_stop_daemon);
	g_clear_pointer(&server->scrape, MHD_destroy_response);
	request_queue_free(server->queue);
	status_unref(server->scraped_status);
	status_unref(server->status);
	g_free(server);
}

struct request_queue *server_request_queue(const struct server *server)
{
	return server->queue;
}
