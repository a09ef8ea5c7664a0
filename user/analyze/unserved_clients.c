/* A server's sockets show that its clients wait: for workers that are stuck, or too few. */
#include "analyze/detector.h"

#include "analyze/worker_waits.h"

static bool is_stall(const struct server *server)
{
	return server->trouble == FINDING_STALLED_WORKERS;
}

/* Returns the workers of all its processes. One that looks idle is in a wait of its own making. */
static GArray *add_workers(struct finding *finding, const struct server *server)
{
	GArray *workers = activities_new();

	for_each_pointer(const struct process_snapshot, process, server->processes) {
		for_each_element(const struct thread_activity, listed,
				 process->facts.clients->workers) {
			struct thread_activity worker = *listed;
			double seconds = is_stall(server)
						 ? MAX(worker.age_seconds, server->still_seconds)
						 : server->sums.delayed_seconds;
			struct participant *waiter = participants_add(
				finding->waiters, process, worker.thread, worker.stack,
				MIN(seconds, process->watched_seconds));

			if (worker.frame_activity == FRAME_ACTIVITY_IDLE)
				worker.frame_activity = FRAME_ACTIVITY_UNKNOWN;
			waiter->ongoing = is_stall(server);
			waiter->age_seconds = is_stall(server) ? seconds : 0;
			waiter->frame_activity = worker.frame_activity;
			activities_add(workers, &worker);
		}
	}
	return workers;
}

static const char *how_they_wait(const struct server *server)
{
	if (server->unaccepted == server->clients)
		return "accepts no connection";
	return server->unaccepted ? "accepts no connection, and reads no request"
				  : "has left their requests unread";
}

static const char *advise_saturated(const GArray *groups)
{
	if (g_array_index(groups, struct wait_group, 0).first->frame_activity ==
	    FRAME_ACTIVITY_RUNNING)
		return "The workers compute, so make that code cheaper, or add processes and CPUs "
		       "for them. Until then, shed load in front of the server.";
	return "The workers mostly wait, so speed up what they wait for, or add workers if that "
	       "can take more. Until then, shed load in front of the server.";
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct server *server = root->server;
	const struct process_snapshot *first = server->processes->pdata[0];
	const char *name = first->facts.title ?: first->facts.name;
	struct finding *finding =
		finding_of(root, (struct subject){"workers", .name = first->facts.name});
	g_autoptr(GArray) workers = add_workers(finding, server);
	g_autoptr(GArray) groups = group_workers(workers);
	g_autofree char *clients = describe_clients(server);
	g_autofree char *what = describe_workers(finding, groups, workers->len);
	g_autofree char *who = workers->len == 1
				       ? g_strdup("Its worker is")
				       : g_strdup_printf("Its %u workers are%s", workers->len,
							 groups->len > 1 ? ":" : "");

	(void)graph;
	sum_up(finding, root);
	add_client_counts(finding, server);
	if (!is_stall(server)) {
		finding->summary = g_strdup_printf("%s. %s answers, but cannot keep up. %s %s.",
						   clients, name, who, what);
		finding->advice = g_strdup(advise_saturated(groups));
		return finding;
	}
	finding->summary = g_strdup_printf("%s. %s %s. %s %s.", clients, name,
					   how_they_wait(server), who, what);
	finding->advice = g_strdup(advise_stuck_workers(groups, false));
	/* The workers may yet come back. */
	finding->is_presumed = true;
	json_object_set_new(finding->evidence, "queued", json_integer(server->clients));
	return finding;
}

static bool is_stalled(const struct graph *graph, const struct resource *resource)
{
	(void)graph;
	return is_stall(resource->server);
}

static bool is_saturated(const struct graph *graph, const struct resource *resource)
{
	return !is_stalled(graph, resource);
}

const struct detector stalled_server_detector = {
	FINDING_STALLED_WORKERS, KIND_BIT(RESOURCE_SERVER), {[VIEW_CLIENTS] = is_stalled}, report};
const struct detector saturated_server_detector = {FINDING_SATURATED_WORKERS,
						   KIND_BIT(RESOURCE_SERVER),
						   {[VIEW_CLIENTS] = is_saturated},
						   report};
