#include "top/source.h"

#include <math.h>

#include "report/json.h"
#include "serve/client.h"
#include "serve/past_requests.h"

#define KEEP_SECONDS 3600

struct source {
	GUri *daemon; /* or NULL, and then it has the rest */
	const char *token;

	const struct detect_options *detect;
	struct history *history;
	struct monitor *monitor;
	struct engine *engine;
	GMutex lock;	       /* guards the two below */
	struct status *status; /* NULL before the first interval */
	GError *failure;
	GCond changed;
};

struct source *source_for_daemon(GUri *daemon, const char *token)
{
	return g_memdup2(&(struct source){daemon, .token = token}, sizeof(struct source));
}

static void on_interval(void *context, const struct interval *interval)
{
	struct source *source = context;

	monitor_add(source->monitor, interval);

	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&source->lock);

	status_unref(source->status);
	source->status = monitor_status(source->monitor, (struct own_metrics){0});
	g_cond_broadcast(&source->changed);
}

static void *keep_watching(void *data)
{
	struct source *source = data;
	GError *failure = NULL;

	while (engine_step(source->engine, -1, INFINITY, &failure))
		;

	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&source->lock);

	source->failure = failure;
	g_cond_broadcast(&source->changed);
	return NULL;
}

struct source *source_for_engine(struct engine_options options, const struct detect_options *detect,
				 GError **error)
{
	struct source *source = g_new0(struct source, 1);

	source->detect = detect;
	source->history = history_open(
		(struct store_options){NULL, KEEP_SECONDS, MAX_MEMORY_MIB << 20}, detect, NULL);
	source->monitor = monitor_new(detect, source->history, NULL, NULL);
	options.on_interval = on_interval;
	options.context = source;
	source->engine = engine_start(options, error);
	if (source->engine) {
		g_thread_unref(g_thread_new("engine", keep_watching, source));
		return source;
	}
	monitor_free(source->monitor);
	history_close(source->history);
	g_free(source);
	return NULL;
}

static struct status *latest_status(struct source *source, GError **error)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&source->lock);

	while (!source->status && !source->failure)
		g_cond_wait(&source->changed, &source->lock);
	if (!source->failure)
		return status_ref(source->status);
	fail(error, "%s", source->failure->message);
	return NULL;
}

static struct request *request_for(const struct source *source, const char *path, const char *query)
{
	enum request_type type;
	GUriParamsIter position;

	request_type_of(path, &type);

	struct request *request = request_new(type, source->detect);

	g_uri_params_iter_init(&position, query ?: "", -1, "&", 0);
	for (char *name, *value; g_uri_params_iter_next(&position, &name, &value, NULL);) {
		g_ptr_array_add(request->query, name);
		g_ptr_array_add(request->query, value);
	}
	request_read_query(request);
	return request;
}

static GString *ask_engine(struct source *source, const char *path, const char *query,
			   GError **error)
{
	struct status *status = latest_status(source, error);

	if (!status)
		return NULL;

	struct request *request = request_for(source, path, query);
	g_autoptr(GString) lengths = g_string_new("");
	g_autoptr(GString) body = g_string_new("");

	if (!request->status && request->since)
		look_up_past(request, history_store(source->history), status);
	if (request->snapshot)
		request_write_reports(request, body, lengths);
	else if (request->type == REQUEST_OVERVIEW)
		write_overview(&status->overview, status->open_findings, status->lines, body);
	else if (request->type == REQUEST_FINDINGS)
		write_findings_json(status->open_findings, status->lines, 0, body);

	bool is_answered = !request->refusal || fail(error, "%s", request->refusal->message);

	request_free(request);
	status_unref(status);
	return is_answered ? g_steal_pointer(&body) : NULL;
}

GString *source_ask(struct source *source, const char *path, const char *query, GError **error)
{
	if (!source->daemon)
		return ask_engine(source, path, query, error);

	struct reply *reply =
		ask(&(struct question){source->daemon, source->token, path, query, .signals = -1},
		    error);
	GString *body =
		reply ? g_string_new_len(reply_body(reply)->str, (gssize)reply_body(reply)->len)
		      : NULL;

	reply_free(reply);
	return body;
}
