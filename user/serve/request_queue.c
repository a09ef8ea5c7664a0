#include "serve/request_queue.h"

#include <math.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "engine/profile.h"
#include "options/targets.h"
#include "options/values.h"

/* A profile runs from one sweep to another, both of which it asks for. */
struct sitting {
	struct request *request;
	unsigned int first_sweep;
	unsigned int last_sweep; /* 0 until it is time */
	double ends_at;
	struct profile *profile;   /* NULL until the first sweep's interval */
	struct recorder *recorder; /* the same, and unless a format is a recording */
};

struct request_queue {
	int event_fd;
	struct node *node;
	void (*finished)(void *context, struct request *request);
	void *context;
	GMutex lock; /* guards the two below */
	GQueue incoming;
	bool is_closed;
	GArray *sittings;
};

static void sitting_clear(void *sitting)
{
	profile_free(((struct sitting *)sitting)->profile);
	recorder_free(((struct sitting *)sitting)->recorder);
}

struct request_queue *request_queue_new(int event_fd, struct node *node,
					void (*finished)(void *context, struct request *request),
					void *context)
{
	struct request_queue *queue = g_new(struct request_queue, 1);

	*queue = (struct request_queue){event_fd, node, finished, context,
					.sittings =
						array_new(sizeof(struct sitting), sitting_clear)};
	return queue;
}

static void finish(const struct request_queue *queue, struct request *request,
		   enum http_status status)
{
	request->status = status;
	queue->finished(queue->context, request);
}

static void refuse_as_closed(const struct request_queue *queue, struct request *request)
{
	fail(&request->refusal, "the daemon is stopping");
	finish(queue, request, HTTP_UNAVAILABLE);
}

/* The profile goes first: it points into the request, which another thread is about to free. */
static void end_sitting(struct request_queue *queue, guint index, enum http_status status)
{
	struct request *request = g_array_index(queue->sittings, struct sitting, index).request;

	g_array_remove_index(queue->sittings, index);
	finish(queue, request, status);
}

static struct request *next_request(struct request_queue *queue, bool closes)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);

	queue->is_closed |= closes;
	return g_queue_pop_head(&queue->incoming);
}

void request_queue_close(struct request_queue *queue)
{
	for (struct request *request; (request = next_request(queue, true));)
		refuse_as_closed(queue, request);
	while (queue->sittings->len) {
		struct request *request = g_array_index(queue->sittings, struct sitting, 0).request;

		g_array_remove_index(queue->sittings, 0);
		refuse_as_closed(queue, request);
	}
}

void request_queue_free(struct request_queue *queue)
{
	g_array_unref(queue->sittings);
	g_free(queue);
}

void request_queue_submit(struct request_queue *queue, struct request *request)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);

	if (queue->is_closed)
		refuse_as_closed(queue, request);
	else
		g_queue_push_tail(&queue->incoming, request);
	eventfd_write(queue->event_fd, 1);
}

static pid_t find_watched(const void *processes, pid_t pid, GError **error)
{
	if (find_live_process(processes, pid))
		return pid;
	return fail(error,
		    "the daemon does not watch process %d\nIt is outside the daemon's --pid or "
		    "--cgroup, or has just exited.",
		    pid);
}

/* Fails if that leaves none of the request's pids. */
static bool keep_watched(struct request *request, const struct snapshot *processes)
{
	return narrow_pids(request->pids, find_watched, processes, request->unwatched,
			   &request->refusal);
}

static void take_request(struct request_queue *queue, struct request *request,
			 struct engine *engine, const struct monitor *monitor)
{
	if (request->seconds <= 0) {
		if (keep_watched(request, monitor_processes(monitor)))
			request->samples = monitor_samples(monitor, request->view, request->pids);
		finish(queue, request, request->samples ? HTTP_OK : HTTP_NOT_FOUND);
	} else if (queue->sittings->len >= MAX_PROFILES_AT_ONCE) {
		fail(&request->refusal,
		     "too many profiles at once: %d are running\nTry again when one has ended.",
		     MAX_PROFILES_AT_ONCE);
		finish(queue, request, HTTP_TOO_MANY_REQUESTS);
	} else {
		*(struct sitting *)array_add(queue->sittings) = (struct sitting){
			request, engine_request_sweep(engine), .ends_at = INFINITY};
	}
}

/* The client has hung up, or wants what there is. Its next request means neither. */
static bool has_had_enough(const struct request *request)
{
	char next = 0;

	recv(request->socket, &next, 1, MSG_PEEK | MSG_DONTWAIT);
	return next == FINISH_NOW[0] ||
	       poll(&(struct pollfd){request->socket, POLLRDHUP, 0}, 1, 0) > 0;
}

double request_queue_work(struct request_queue *queue, struct engine *engine,
			  const struct monitor *monitor)
{
	double next_end = INFINITY;
	bool wants_spans = false;

	for (struct request *request; (request = next_request(queue, false));)
		take_request(queue, request, engine, monitor);
	engine_want_detail(engine, queue->sittings->len > 0);
	for_each_element(struct sitting, sitting, queue->sittings) {
		wants_spans |= needs_timeline(sitting->request->formats);
		if (!sitting->profile || sitting->last_sweep)
			continue;
		if (engine_elapsed(engine) >= sitting->ends_at || has_had_enough(sitting->request))
			sitting->last_sweep = engine_request_sweep(engine);
		else
			next_end = MIN(next_end, sitting->ends_at);
	}
	engine_want_spans(engine, wants_spans);
	return next_end;
}

static enum http_status begin_profile(const struct request_queue *queue, struct sitting *sitting,
				      const struct interval *interval)
{
	struct request *request = sitting->request;

	if (!keep_watched(request, interval->snapshot))
		return HTTP_NOT_FOUND;
	sitting->ends_at = interval->at + request->seconds;
	request->timeline = needs_timeline(request->formats) ? timeline_new() : NULL;
	if (needs_recording(request->formats))
		sitting->recorder = recorder_new(request->recording, MAX_RECORDING_MIB << 20);
	sitting->profile =
		profile_new((struct profile_scope){request->pids, request->cgroup, request->pod,
						   &request->detect, request->timeline,
						   sitting->recorder, request->selector},
			    interval);
	profile_add_limits(sitting->profile, request->omissions, false);
	profile_add_limits(sitting->profile, request->unwatched, true);
	if ((!request->cgroup && !request->pod && !request->selector) ||
	    profile_live_processes(sitting->profile))
		return 0;
	if (request->selector)
		selector_refuse(request->selector, "that the daemon watches", &request->refusal);
	else if (request->pod)
		node_refuse_pod(queue->node, request->pod, &request->refusal);
	else
		fail(&request->refusal,
		     "the daemon watches no process in %s\n"
		     "It is empty, or outside the daemon's --pid or --cgroup.",
		     request->cgroup);
	return HTTP_NOT_FOUND;
}

/* Returns 0 while it goes on. */
static enum http_status advance(const struct request_queue *queue, struct sitting *sitting,
				const struct interval *interval)
{
	struct request *request = sitting->request;

	if (!sitting->profile)
		return interval->sweep >= sitting->first_sweep
			       ? begin_profile(queue, sitting, interval)
			       : 0;
	profile_add(sitting->profile, interval);

	bool is_target_gone =
		(request->pids->len || request->pod) && !profile_live_processes(sitting->profile);

	if (!is_target_gone && (!sitting->last_sweep || interval->sweep < sitting->last_sweep))
		return 0;
	request_take_profile(request, sitting->profile, sitting->recorder);
	return HTTP_OK;
}

void request_queue_add_interval(struct request_queue *queue, const struct interval *interval)
{
	for (guint i = queue->sittings->len; i-- > 0;) {
		enum http_status status = advance(
			queue, &g_array_index(queue->sittings, struct sitting, i), interval);

		if (status)
			end_sitting(queue, i, status);
	}
}
