#include "analyze/waiting_clients.h"

#include <math.h>

#include "base/words.h"

/* In multiples of --long-wait. Nothing is known of the requests, and some may be slow. */
static const double STALL_LONG_WAITS = 4;
/* Where the sockets say less. No client waits longer either, however slow requests have been. */
static const double MANY_LONG_WAITS = 10;
/* The sweeps must see that much of a stall themselves, and its clients must have waited for it. */
static const double SEEN_LONG_WAITS = 1.5;
/* A server that gets through slow requests is stalled only by one this many times as long. */
static const double SLOWER_THAN_USUAL = 2;
/* A delay that users notice, for most of the time, and in front of a server that does answer. */
static const double MIN_DELAY_LONG_WAITS = 0.2, MIN_DELAYED_SHARE = 0.6, MIN_DELAYED_SECONDS = 2;
#define MIN_MOVES 3
static const double MIN_STARVED_SHARE = 0.1;
/* Two sweeps, well apart. */
static const double MIN_DOUBTED_SECONDS = 0.7;

static void server_clear(void *server)
{
	g_clear_pointer(&((struct server *)server)->processes, g_ptr_array_unref);
}

static bool serves_any(const struct process_snapshot *process)
{
	for_each_element(const struct client_queue, queue, process->facts.clients->queues)
		if (queue->is_served)
			return true;
	return false;
}

/* Each points to another process that shares a listener with it, or to nothing. */
static void *first_of(GHashTable *links, void *process)
{
	for (void *next; (next = g_hash_table_lookup(links, process));)
		process = next;
	return process;
}

static GHashTable *link_sharers(const GPtrArray *processes)
{
	g_autoptr(GHashTable) by_listener = g_hash_table_new(NULL, NULL);
	GHashTable *links = g_hash_table_new(NULL, NULL);

	for_each_pointer(struct process_snapshot, process, processes) {
		for_each_element(const struct client_queue, queue, process->facts.clients->queues) {
			void *other = g_hash_table_lookup(by_listener, NUMBER_KEY(queue->listener));

			if (!other)
				g_hash_table_insert(by_listener, NUMBER_KEY(queue->listener),
						    process);
			else if (first_of(links, other) != first_of(links, process))
				g_hash_table_insert(links, first_of(links, process),
						    first_of(links, other));
		}
	}
	return links;
}

/* A master holds all its children's listeners, and serves none of them. */
static GPtrArray *without_masters(const GPtrArray *processes)
{
	g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
	GPtrArray *rest = g_ptr_array_new();

	for_each_pointer(const struct process_snapshot, process, processes)
		if (process->facts.clients)
			g_hash_table_add(parents, NUMBER_KEY(process->parent_pid));
	for_each_pointer(struct process_snapshot, process, processes)
		if (process->facts.clients &&
		    (serves_any(process) ||
		     !g_hash_table_contains(parents, NUMBER_KEY(process->pid))))
			g_ptr_array_add(rest, process);
	return rest;
}

static GArray *group_servers(const GPtrArray *all)
{
	g_autoptr(GPtrArray) processes = without_masters(all);
	g_autoptr(GHashTable) links = link_sharers(processes);
	g_autoptr(GHashTable) groups = g_hash_table_new(NULL, NULL);
	GArray *servers = array_new(sizeof(struct server), server_clear);

	for_each_pointer(struct process_snapshot, process, processes) {
		GPtrArray *group = g_hash_table_lookup(groups, first_of(links, process));

		if (!group) {
			group = g_ptr_array_new();
			*(struct server *)array_add(servers) =
				(struct server){.processes = group, .trouble = FINDING_KIND_COUNT};
			g_hash_table_insert(groups, first_of(links, process), group);
		}
		g_ptr_array_add(group, process);
	}
	return servers;
}

static bool is_busy(const struct process_snapshot *process)
{
	for_each_element(const struct thread_activity, worker, process->facts.clients->workers)
		if (worker->frame_activity != FRAME_ACTIVITY_IDLE)
			return true;
	return false;
}

/* A process whose loop is idle has no client of its own, as where each has its own listener. */
static void keep_working_processes(struct server *server, bool keeps_exited)
{
	GPtrArray *processes = server->processes;
	bool has_busy = false;

	for_each_pointer(const struct process_snapshot, process, processes)
		has_busy |= (keeps_exited || !process->exited) && is_busy(process);
	for (guint i = processes->len; i-- > 0;) {
		const struct process_snapshot *process = processes->pdata[i];

		if ((process->exited && !keeps_exited) || !process->facts.clients->workers->len ||
		    (has_busy && !is_busy(process)))
			g_ptr_array_remove_index(processes, i);
	}
}

/* The least that any worker has been in its wait. That dates a stall from before the run. */
static double blocked_seconds(const struct server *server)
{
	double seconds = INFINITY;

	for_each_pointer(const struct process_snapshot, process, server->processes)
		for_each_element(const struct thread_activity, worker,
				 process->facts.clients->workers)
			if (!process->exited)
				seconds = MIN(seconds, worker->age_seconds);
	return isinf(seconds) ? 0 : seconds;
}

/* Then any request is slow. */
static bool lacks_cpus(const struct process_snapshot *process)
{
	return process->wait_seconds[WAIT_CPU] >
	       MAX(process->running_seconds, MIN_STARVED_SHARE * process->watched_seconds);
}

/* For how long the queue is known to have stood still, if that makes a stall. Else 0. */
static double stalled_seconds(const struct process_snapshot *process,
			      const struct client_queue *queue, double blocked, double long_wait)
{
	bool is_weak = queue->kind == QUEUE_AMBIGUOUS || lacks_cpus(process) ||
		       (queue->kind == QUEUE_UNREAD && !queue->is_polled && queue->clients == 1);
	double needed = CLAMP(SLOWER_THAN_USUAL * queue->longest_still_seconds,
			      (is_weak ? MANY_LONG_WAITS : STALL_LONG_WAITS) * long_wait,
			      MANY_LONG_WAITS * long_wait);
	bool was_always_still = queue->still_seconds >= process->watched_seconds - 1;
	/* A loop that came back to its epoll would have read every request that was there. */
	double away = queue->kind == QUEUE_UNREAD && queue->is_polled && was_always_still
			      ? queue->waited_seconds
			      : 0;
	double seconds = MAX(queue->still_seconds, was_always_still ? MAX(blocked, away) : 0);

	return queue->clients && queue->is_served &&
			       queue->still_seconds >= SEEN_LONG_WAITS * long_wait &&
			       seconds >= needed + process->longest_pause_seconds
		       ? MIN(seconds, queue->waited_seconds)
		       : 0;
}

static void count_clients(struct server *server)
{
	g_autoptr(GHashTable) sockets = g_hash_table_new(NULL, NULL);

	for_each_pointer(const struct process_snapshot, process, server->processes) {
		for_each_element(const struct client_queue, queue, process->facts.clients->queues) {
			bool is_shared = queue->kind == QUEUE_UNACCEPTED;

			if (process->exited ||
			    (queue->kind == QUEUE_AMBIGUOUS && !queue->is_served &&
			     server->trouble != FINDING_STALLED_WORKERS) ||
			    (is_shared && !g_hash_table_add(sockets, NUMBER_KEY(queue->socket))))
				continue;
			server->clients += queue->clients;
			server->unaccepted += is_shared ? queue->clients : 0;
		}
	}
}

static bool is_saturated(const struct process_snapshot *process, double long_wait)
{
	const struct client_sums *sums = &process->facts.client_sums;

	return sums->delayed_seconds >=
		       MAX(MIN_DELAYED_SHARE * process->watched_seconds, MIN_DELAYED_SECONDS) &&
	       sums->delay_sum >= MIN_DELAY_LONG_WAITS * long_wait * sums->delayed_seconds &&
	       sums->moves >= MIN_MOVES;
}

static void find_stall(struct server *server, double long_wait)
{
	double blocked = blocked_seconds(server);

	for_each_pointer(const struct process_snapshot, process, server->processes) {
		for_each_element(const struct client_queue, queue, process->facts.clients->queues) {
			double seconds = stalled_seconds(process, queue, blocked, long_wait);

			if (process->exited || seconds <= server->still_seconds)
				continue;
			server->trouble = FINDING_STALLED_WORKERS;
			server->still_seconds = seconds;
			server->queue = queue;
		}
	}
}

static void find_saturation(struct server *server, double long_wait)
{
	for_each_pointer(const struct process_snapshot, process, server->processes) {
		if (!is_saturated(process, long_wait) ||
		    process->facts.client_sums.delayed_seconds <= server->sums.delayed_seconds)
			continue;
		server->sums = process->facts.client_sums;
		server->queue = NULL;
		for_each_element(const struct client_queue, queue, process->facts.clients->queues)
			if (!server->queue || queue->waited_seconds > server->queue->waited_seconds)
				server->queue = queue;
	}
	if (server->queue)
		server->trouble = FINDING_SATURATED_WORKERS;
}

static void judge_server(struct server *server, double long_wait)
{
	for_each_pointer(const struct process_snapshot, process, server->processes)
		if (process->is_hidden && !process->exited)
			return;
	find_stall(server, long_wait);
	if (!server->queue)
		find_saturation(server, long_wait);
	if (!server->queue)
		return;
	server->key = server->queue->listener;
	count_clients(server);
	if (server->trouble == FINDING_SATURATED_WORKERS)
		server->clients = (unsigned int)CLAMP(
			round(server->sums.client_seconds / server->sums.delayed_seconds), 1,
			INT_MAX);
	keep_working_processes(server, server->trouble == FINDING_SATURATED_WORKERS);
}

GArray *find_troubled_servers(const GPtrArray *processes, const struct detect_options *options)
{
	GArray *servers = group_servers(processes);

	for (guint i = servers->len; i-- > 0;) {
		struct server *server = &g_array_index(servers, struct server, i);

		judge_server(server, options->long_wait_seconds);
		if (!server->queue || !server->processes->len)
			g_array_remove_index(servers, i);
	}
	return servers;
}

static double wait_of(const struct server *server)
{
	return server->trouble == FINDING_STALLED_WORKERS
		       ? server->queue->waited_seconds
		       : server->sums.delay_sum / server->sums.delayed_seconds;
}

static char *describe_queue(unsigned int count, const struct client_queue *queue)
{
	g_autofree char *clients = words_count(count, "client");
	g_autofree char *waited = words_duration(queue->waited_seconds);

	return g_strdup_printf(count == 1 ? "%s has waited on %s for at least %s"
					  : "%s wait on %s, the first for at least %s",
			       clients, queue->address, waited);
}

char *describe_clients(const struct server *server)
{
	if (server->trouble == FINDING_STALLED_WORKERS)
		return describe_queue(server->clients, server->queue);

	g_autofree char *delay = words_duration(wait_of(server));

	return g_strdup_printf("Clients queue for about %s on %s, %u at a time", delay,
			       server->queue->address, server->clients);
}

void add_client_counts(struct finding *finding, const struct server *server)
{
	json_object_update_new(finding->evidence,
			       json_pack("{sI sf ss}", "waiting_clients",
					 (json_int_t)server->clients, "client_wait_seconds",
					 round(wait_of(server) * 1000) / 1000, "listener",
					 server->queue->address));
}

static bool ignores_stalls(const struct process_snapshot *process,
			   const struct detect_options *options)
{
	if (!options->ignored)
		return false;
	for_each_element(const struct ignore_rule, rule, options->ignored)
		if (rule->kind == FINDING_STALLED_WORKERS &&
		    (!rule->subject || g_pattern_match_simple(rule->subject, process->facts.name)))
			return true;
	return false;
}

static const char *explain_doubt(const struct client_queue *queue)
{
	if (queue->is_served)
		return "That is a slow request or a stall: watch again, for 15 s.";
	if (queue->kind == QUEUE_UNACCEPTED)
		return "This process has not been seen to accept any. It is starting, holds the "
		       "listener for another, or is hung: check that its server is up.";
	return "The server has left their data unread, on purpose or because its workers are "
	       "stuck: check whether it answers a request.";
}

void doubt_waiting_clients(const struct process_snapshot *process,
			   const struct detect_options *options, GPtrArray *reasons)
{
	const struct client_queue *worst = NULL;

	if (!process->facts.clients || process->exited || process->is_hidden ||
	    ignores_stalls(process, options))
		return;
	for_each_element(const struct client_queue, queue, process->facts.clients->queues)
		if (queue->still_seconds >= (worst ? worst->still_seconds : MIN_DOUBTED_SECONDS))
			worst = queue;
	if (!worst)
		return;

	g_autofree char *clients = describe_queue(worst->clients, worst);

	g_ptr_array_add(reasons, g_strdup_printf("%s. %s", clients, explain_doubt(worst)));
}
