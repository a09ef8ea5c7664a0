#include "serve/desk.h"

#include <math.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "engine/profile.h"
#include "options/targets.h"
#include "options/values.h"

/* Each waits in memory for its end. */
#define MAX_RECORDING_MIB 32

/* A profile runs from one sweep to another, both of which it asks for. */
struct sitting {
	struct order *order;
	unsigned int first_sweep;
	unsigned int last_sweep; /* 0 until it is time */
	double ends_at;
	struct profile *profile;   /* NULL until the first sweep's round */
	struct recorder *recorder; /* the same, and unless a format is a recording */
};

struct desk {
	int bell;
	struct node *node;
	void (*finished)(void *context, struct order *order);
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

struct desk *desk_new(int bell, struct node *node,
		      void (*finished)(void *context, struct order *order), void *context)
{
	struct desk *desk = g_new(struct desk, 1);

	*desk = (struct desk){bell, node, finished, context,
			      .sittings = array_new(sizeof(struct sitting), sitting_clear)};
	return desk;
}

static void finish(const struct desk *desk, struct order *order, enum http_status status)
{
	order->status = status;
	desk->finished(desk->context, order);
}

static void refuse_as_closed(const struct desk *desk, struct order *order)
{
	fail(&order->refusal, "the daemon is stopping");
	finish(desk, order, HTTP_UNAVAILABLE);
}

/* The profile goes first: it points into the order, which another thread is about to free. */
static void end_sitting(struct desk *desk, guint index, enum http_status status)
{
	struct order *order = g_array_index(desk->sittings, struct sitting, index).order;

	g_array_remove_index(desk->sittings, index);
	finish(desk, order, status);
}

static struct order *next_order(struct desk *desk, bool closes)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&desk->lock);

	desk->is_closed |= closes;
	return g_queue_pop_head(&desk->incoming);
}

void desk_close(struct desk *desk)
{
	for (struct order *order; (order = next_order(desk, true));)
		refuse_as_closed(desk, order);
	while (desk->sittings->len) {
		struct order *order = g_array_index(desk->sittings, struct sitting, 0).order;

		g_array_remove_index(desk->sittings, 0);
		refuse_as_closed(desk, order);
	}
}

void desk_free(struct desk *desk)
{
	g_array_unref(desk->sittings);
	g_free(desk);
}

void desk_submit(struct desk *desk, struct order *order)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&desk->lock);

	if (desk->is_closed)
		refuse_as_closed(desk, order);
	else
		g_queue_push_tail(&desk->incoming, order);
	eventfd_write(desk->bell, 1);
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

/* Fails if that leaves none of the order's pids. */
static bool keep_watched(struct order *order, const struct snapshot *processes)
{
	return narrow_pids(order->pids, find_watched, processes, order->unwatched, &order->refusal);
}

static void take_order(struct desk *desk, struct order *order, struct engine *engine,
		       const struct monitor *monitor)
{
	if (order->seconds <= 0) {
		if (keep_watched(order, monitor_processes(monitor)))
			order->samples = monitor_samples(monitor, order->view, order->pids);
		finish(desk, order, order->samples ? HTTP_OK : HTTP_NOT_FOUND);
	} else if (desk->sittings->len >= MAX_PROFILES_AT_ONCE) {
		fail(&order->refusal,
		     "too many profiles at once: %d are running\nTry again when one has ended.",
		     MAX_PROFILES_AT_ONCE);
		finish(desk, order, HTTP_TOO_MANY_REQUESTS);
	} else {
		*(struct sitting *)array_add(desk->sittings) =
			(struct sitting){order, engine_request_sweep(engine), .ends_at = INFINITY};
	}
}

/* The client has hung up, or wants what there is. Its next request means neither. */
static bool has_had_enough(const struct order *order)
{
	char next = 0;

	recv(order->socket, &next, 1, MSG_PEEK | MSG_DONTWAIT);
	return next == FINISH_NOW[0] ||
	       poll(&(struct pollfd){order->socket, POLLRDHUP, 0}, 1, 0) > 0;
}

double desk_work(struct desk *desk, struct engine *engine, const struct monitor *monitor)
{
	double next_end = INFINITY;
	bool wants_intervals = false, keeps_events = false;

	for (struct order *order; (order = next_order(desk, false));)
		take_order(desk, order, engine, monitor);
	engine_want_detail(engine, desk->sittings->len > 0);
	for_each_element(struct sitting, sitting, desk->sittings) {
		wants_intervals |= needs_timeline(sitting->order->formats);
		keeps_events |= needs_recording(sitting->order->formats);
		if (!sitting->profile || sitting->last_sweep)
			continue;
		if (engine_elapsed(engine) >= sitting->ends_at || has_had_enough(sitting->order))
			sitting->last_sweep = engine_request_sweep(engine);
		else
			next_end = MIN(next_end, sitting->ends_at);
	}
	engine_want_intervals(engine, wants_intervals);
	engine_keep_events(engine, keeps_events);
	return next_end;
}

static enum http_status begin_profile(const struct desk *desk, struct sitting *sitting,
				      const struct round *round)
{
	struct order *order = sitting->order;

	if (!keep_watched(order, round->snapshot))
		return HTTP_NOT_FOUND;
	sitting->ends_at = round->at + order->seconds;
	order->timeline = needs_timeline(order->formats) ? timeline_new() : NULL;
	if (needs_recording(order->formats))
		sitting->recorder = recorder_new(order->recording, MAX_RECORDING_MIB << 20);
	sitting->profile = profile_new((struct profile_scope){order->pids, order->cgroup,
							      order->pod, &order->detect,
							      order->timeline, sitting->recorder},
				       round);
	profile_add_limits(sitting->profile, order->omissions, false);
	profile_add_limits(sitting->profile, order->unwatched, true);
	if ((!order->cgroup && !order->pod) || profile_live_processes(sitting->profile))
		return 0;
	if (order->pod)
		node_refuse_pod(desk->node, order->pod, &order->refusal);
	else
		fail(&order->refusal,
		     "the daemon watches no process in %s\n"
		     "It is empty, or outside the daemon's --pid or --cgroup.",
		     order->cgroup);
	return HTTP_NOT_FOUND;
}

/* Returns 0 while it goes on. */
static enum http_status advance(const struct desk *desk, struct sitting *sitting,
				const struct round *round)
{
	struct order *order = sitting->order;

	if (!sitting->profile)
		return round->sweep >= sitting->first_sweep ? begin_profile(desk, sitting, round)
							    : 0;
	profile_add(sitting->profile, round);

	bool is_target_gone =
		(order->pids->len || order->pod) && !profile_live_processes(sitting->profile);

	if (!is_target_gone && (!sitting->last_sweep || round->sweep < sitting->last_sweep))
		return 0;
	if (sitting->recorder && !recorder_finish(sitting->recorder))
		g_ptr_array_add(
			order->notes,
			g_strdup_printf("the recording ends early, at the daemon's limit of %d MiB",
					MAX_RECORDING_MIB));
	order->snapshot = snapshot_ref(profile_snapshot(sitting->profile));
	order->findings = g_ptr_array_ref(profile_findings(sitting->profile));
	return HTTP_OK;
}

void desk_add_round(struct desk *desk, const struct round *round)
{
	for (guint i = desk->sittings->len; i-- > 0;) {
		enum http_status status =
			advance(desk, &g_array_index(desk->sittings, struct sitting, i), round);

		if (status)
			end_sitting(desk, i, status);
	}
}
