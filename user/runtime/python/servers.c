#include "runtime/python/servers.h"

#include <string.h>

#define CALL(pattern, what)                                                 \
	{                                                                   \
		pattern, RULE_CALL, .frame_activity = FRAME_ACTIVITY_##what \
	}

#define SEMAPHORE_ACQUIRE "*/threading.py:acquire"
#define MANAGER_CALL "*/multiprocessing/managers.py:_callmethod"
#define ANYIO_WORKER "*/anyio/_backends/_asyncio.py:run"

/* Each pattern is for a path and the last part of a name, which is all that 3.10 has. */
static const struct frame_rule RULES[] = {
	/* gunicorn's threads and Celery's are this executor's too. */
	{"*/concurrent/futures/thread.py:_worker", RULE_WORKER,
	 .fields = {.size = "_max_workers", .queue = "_work_queue"}},
	{"*/concurrent/futures/thread.py:run", .role = RULE_TASK},

	{"*/gunicorn/workers/*.py:handle_request", RULE_REQUEST, .serves_clients = true},
	{"*/celery/app/trace.py:trace_task", .role = RULE_REQUEST},
	{"*/asgiref/sync.py:thread_handler", .role = RULE_REQUEST},
	{"*/uvicorn/supervisors/multiprocess.py:always_pong", .role = RULE_IDLE},
	{"*/kombu/utils/eventio.py:poll", .role = RULE_IDLE},
	{"*/billiard/pool.py:workloop", .role = RULE_IDLE},
	{"*/billiard/pool.py:body", .role = RULE_IDLE},

	{"*/multiprocessing/pool.py:_handle_results", .role = RULE_IDLE},
	{"*/multiprocessing/pool.py:_handle_workers", .role = RULE_IDLE},
	{"*/multiprocessing/queues.py:get", .role = RULE_IDLE},
	{"*/multiprocessing/resource_tracker.py:main", .role = RULE_IDLE},
	{"*/multiprocessing/managers.py:serve_client", .role = RULE_IDLE},
	{"*/concurrent/futures/process.py:wait_result_broken_or_wakeup", .role = RULE_IDLE},

	{"*/sqlalchemy/pool/impl.py:_do_get", RULE_CONNECTION, .name = "SQLAlchemy"},
	{"*/psycopg_pool/pool.py:getconn", RULE_CONNECTION, .name = "psycopg"},

	{"*/asyncio/base_events.py:_run_once", .role = RULE_EVENT_LOOP},
	{"*/asyncio/runners.py:run", .role = RULE_EVENT_LOOP},
	{"*/uvloop/__init__.py:run", .role = RULE_EVENT_LOOP},
	{"*/uvicorn/workers.py:run", .role = RULE_EVENT_LOOP},
	{"*/asyncio/events.py:_run", .role = RULE_HANDLER},

	CALL("*/concurrent/futures/_base.py:result", FUTURE),
	CALL("*/concurrent/futures/_base.py:wait", FUTURE),
	CALL("*/concurrent/futures/_base.py:as_completed", FUTURE),
	CALL("*/multiprocessing/pool.py:get", FUTURE),
	CALL("*/celery/result.py:get", FUTURE),
	CALL(SEMAPHORE_ACQUIRE, LATCH),
	CALL("*/queue.py:join", LATCH),
	CALL(MANAGER_CALL, FUTURE),
	CALL("*/http/client.py:getresponse", HTTP),
	CALL("*/http/client.py:request", HTTP),
	CALL("*/urllib/request.py:urlopen", HTTP),
	CALL("*/urllib3/connectionpool.py:urlopen", HTTP),
	CALL("*/requests/sessions.py:send", HTTP),
	CALL("*/httpx/_client.py:send", HTTP),
	CALL("*/django/db/backends/utils.py:_execute*", QUERY),
	CALL("*/django/db/backends/base/base.py:_commit", QUERY),
	CALL("*/sqlalchemy/engine/default.py:do_execute*", QUERY),
	CALL("*/sqlalchemy/engine/default.py:do_commit", QUERY),
	CALL("*/psycopg/*cursor.py:execute*", QUERY),
	CALL("*/psycopg/connection.py:commit", QUERY),
	CALL("*/MySQLdb/connections.py:query", QUERY),
	CALL("*/pymysql/connections.py:query", QUERY),
	{0},
};

/* Loops that wait for a job and then call it, with no frame between. */
static const struct frame_rule JOB_LOOPS[] = {
	{"*/multiprocessing/pool.py:worker", .role = RULE_IDLE},
	{"*/concurrent/futures/process.py:_process_worker", .role = RULE_IDLE},
	{ANYIO_WORKER, .role = RULE_IDLE},
	{0},
};

static const struct frame_rule NATIVE_RULES[] = {
	CALL("PQexec*", QUERY), CALL("PQgetResult", QUERY), {0}};
static const struct frame_rule JOB = {.role = RULE_TASK};
/* FastAPI runs its endpoints there, and also work that no client waits for. */
static const struct frame_rule ANYIO_JOB = {.role = RULE_REQUEST};
static const struct frame_rule ENDPOINT = {.role = RULE_REQUEST, .serves_clients = true};
static const struct frame_rule PERMIT = {
	.role = RULE_CONNECTION, .name = "Semaphore", .lends_permits = true};
static const struct frame_rule AWAITING_JOB = {.role = RULE_IDLE};
static const struct frame_rule COROUTINE = {.role = RULE_HANDLER};
static const struct frame_rule WSGI_APPLICATION = {.role = RULE_REQUEST, .serves_clients = true};

const struct frame_rule *python_rule_for(const char *path, const char *name, bool is_coroutine,
					 bool is_wsgi)
{
	const char *dot = strrchr(name, '.');
	g_autofree char *label = g_strjoin(":", path, dot ? dot + 1 : name, NULL);
	const struct frame frame = {.function = label};

	if (is_coroutine || is_wsgi)
		return is_coroutine ? &COROUTINE : &WSGI_APPLICATION;
	return frame_rule_for(RULES, &frame) ?: frame_rule_for(JOB_LOOPS, &frame);
}

const struct frame_rule *python_rule_in_job(const struct frame_rule *rule)
{
	for (const struct frame_rule *loop = JOB_LOOPS; loop->pattern; loop++)
		if (rule == loop)
			return g_str_equal(rule->pattern, ANYIO_WORKER) ? &ANYIO_JOB : &JOB;
	return NULL;
}

const struct frame_rule *python_rule_at_endpoint(const struct frame_rule *rule)
{
	return rule == &ANYIO_JOB ? &ENDPOINT : NULL;
}

const struct frame_rule *python_rule_in_main_loop(const struct frame *frame)
{
	return g_str_has_suffix(frame->path, "/multiprocessing/connection.py") &&
			       (strstr(frame->function, "recv") ||
				g_str_has_suffix(frame->function, "poll"))
		       ? &AWAITING_JOB
		       : NULL;
}

const struct frame_rule *python_native_rule(const struct frame *frame)
{
	return frame_rule_for(NATIVE_RULES, frame);
}

/* A Semaphore that is acquired in any other way may be a signal, or a count of jobs. */
const struct frame_rule *python_rule_in_with(const struct frame_rule *rule)
{
	return rule && !g_strcmp0(rule->pattern, SEMAPHORE_ACQUIRE) ? &PERMIT : NULL;
}

const struct frame_rule *python_rule_in_get(const struct frame_rule *rule)
{
	return rule && !g_strcmp0(rule->pattern, MANAGER_CALL) ? &AWAITING_JOB : NULL;
}

bool python_polls_to_read(const char *path)
{
	return strstr(path, "/psycopg/") || g_str_has_suffix(path, "/socket.py") ||
	       g_str_has_suffix(path, "/ssl.py");
}
