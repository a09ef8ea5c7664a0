#include "resolve/client_queues.h"

#include <math.h>
#include <string.h>
#include <sys/syscall.h>

#include "process/tcp_table.h"
#include "resolve/client_workers.h"
#include "runtime/native/syscalls.h"

/* A shorter wait is how any busy server works. */
static const double MIN_DELAY_SECONDS = 0.1;
/* Of the longest spell that a queue has stood still for. */
static const double STILL_HALF_LIFE_SECONDS = 360;
/* A window that has the delays must also have their address and their workers. */
#define KEPT_NS 120000000000ULL
#define MAX_ACCEPTED_DESCRIPTORS 64

struct client_queues {
	GHashTable *accepted_on; /* the descriptors on which a thread was seen in accept() */
	bool has_polled;	 /* a thread was seen in an epoll */
	uint64_t stopped_at;
	uint64_t waited_at; /* the latest sweep at which clients did */
	/* For each kind of queue. */
	double still_seconds[QUEUE_KIND_COUNT];
	double longest_still_seconds[QUEUE_KIND_COUNT];
	uint64_t followed_at;
};

struct client_queues *client_queues_new(void)
{
	return g_memdup2(&(struct client_queues){.accepted_on = g_hash_table_new(NULL, NULL)},
			 sizeof(struct client_queues));
}

void client_queues_free(struct client_queues *queues)
{
	g_hash_table_unref(queues->accepted_on);
	g_free(queues);
}

/* Returns true if a thread is waiting for connections or for requests. */
static bool note_threads(struct client_queues *queues, const struct raw_events *raw)
{
	bool is_listening = false;

	for_each_element(const struct raw_thread_state, thread, raw->raw_states) {
		if (thread->phase == PHASE_BLOCKED && thread->cause.class == CAUSE_STOPPED)
			queues->stopped_at = raw->sweep_time;
		if (thread->phase != PHASE_BLOCKED || !polls_or_accepts(&thread->cause))
			continue;

		int call = common_syscall(thread->cause.syscall);

		is_listening |= !(thread->cause.flags & CAUSE_ONE_CONNECTION);
		queues->has_polled |= call == SYS_epoll_pwait || call == SYS_epoll_pwait2;
		if ((call == SYS_accept || call == SYS_accept4) &&
		    g_hash_table_size(queues->accepted_on) < MAX_ACCEPTED_DESCRIPTORS)
			g_hash_table_add(queues->accepted_on,
					 NUMBER_KEY((uint32_t)thread->regs.value[FIRST_ARGUMENT]));
	}
	return is_listening;
}

static char *address_of(const struct listener_event *event)
{
	const struct raw_listener *listener = &event->listener;
	struct tcp_end end = {.port = listener->port};
	struct in_addr ipv4;

	if (listener->family == AF_UNIX) {
		g_autofree char *path = g_malloc0(UNIX_PATH_BYTES + 1);

		memcpy(path, event->path, MIN(event->path_size, (uint32_t)UNIX_PATH_BYTES));
		/* An abstract name, as ss shows it. */
		if (!path[0])
			path[0] = '@';
		return g_utf8_make_valid(path, -1);
	}
	memcpy(&end.address, listener->address, sizeof(end.address));
	memcpy(&ipv4, listener->address, sizeof(ipv4));
	if (listener->family == AF_INET)
		end = tcp_end_of_ipv4(ipv4, listener->port);
	return tcp_end_text(&end);
}

/* A server that is starting, or that only holds the listener for others, shows none of this. */
static bool is_served(const struct client_queues *queues, const struct raw_listener *listener,
		      enum queue_kind kind, const struct raw_queue *queue, bool is_listening)
{
	if (queue->is_polled && (queues->has_polled || kind != QUEUE_UNACCEPTED))
		return true;
	if (kind == QUEUE_UNACCEPTED)
		return listener->has_accepted ||
		       g_hash_table_contains(queues->accepted_on, NUMBER_KEY(listener->descriptor));
	return kind == QUEUE_UNREAD ? listener->has_read : !is_listening && queue->clients > 1;
}

static void add_queues(const struct client_queues *queues, const struct raw_events *raw,
		       const struct listener_event *event, bool is_listening, GArray *list)
{
	/* Nobody expects a stopped process to serve. */
	double most = queues->stopped_at ? seconds_from_ns(raw->sweep_time - queues->stopped_at)
					 : INFINITY;
	g_autofree char *address = address_of(event);
	uint64_t listener = hash_mix(event->listener.network, event->listener.family == AF_UNIX
								      ? event->listener.inode
								      : g_str_hash(address));

	for (enum queue_kind kind = 0; kind < QUEUE_KIND_COUNT; kind++) {
		const struct raw_queue *queue = &event->queues[kind];
		double waited = MIN(seconds_from_ns(queue->waited_ns), most);

		if (queue->clients && waited >= MIN_DELAY_SECONDS)
			*(struct client_queue *)array_add(list) = (struct client_queue){
				kind,
				g_strdup(address),
				listener,
				event->listener.inode,
				queue->clients,
				waited,
				MIN(seconds_from_ns(queue->still_ns), most),
				.is_served = is_served(queues, &event->listener, kind, queue,
						       is_listening),
				.is_polled = queue->is_polled};
	}
}

/* A server that gets through slow requests is stalled only by a longer standstill. */
static void follow_standstills(struct client_queues *queues, GArray *list, uint64_t now)
{
	double decay = exp2(-seconds_from_ns(now - queues->followed_at) / STILL_HALF_LIFE_SECONDS);
	double still[QUEUE_KIND_COUNT] = {0};

	queues->followed_at = now;
	for_each_element(const struct client_queue, queue, list)
		still[queue->kind] = MAX(still[queue->kind], queue->still_seconds);
	for (enum queue_kind kind = 0; kind < QUEUE_KIND_COUNT; kind++) {
		double ended =
			still[kind] < queues->still_seconds[kind] ? queues->still_seconds[kind] : 0;

		queues->longest_still_seconds[kind] =
			MAX(decay * queues->longest_still_seconds[kind], ended);
		queues->still_seconds[kind] = still[kind];
	}
	for_each_element(struct client_queue, queue, list)
		queue->longest_still_seconds = queues->longest_still_seconds[queue->kind];
}

static struct client_sums sum_up(const struct raw_events *raw, const GArray *list)
{
	double seconds = 0, delay = 0, clients = 0;
	bool has_moved = false;

	for_each_element(const struct listener_event, event, raw->listeners) {
		seconds = seconds_from_ns(event->interval_ns);
		for (enum queue_kind kind = 0; kind < QUEUE_AMBIGUOUS; kind++)
			has_moved |=
				event->queues[kind].has_moved &&
				seconds_from_ns(event->queues[kind].waited_ns) >= MIN_DELAY_SECONDS;
	}
	for_each_element(const struct client_queue, queue, list) {
		if (!queue->is_served || queue->kind == QUEUE_AMBIGUOUS)
			continue;
		delay = MAX(delay, queue->waited_seconds);
		clients += queue->clients;
	}
	seconds = clients > 0 ? seconds : 0;
	return (struct client_sums){seconds, delay * seconds, clients * seconds,
				    has_moved && clients > 0};
}

static struct client_facts *emptied(const struct client_facts *facts)
{
	struct client_facts *copy = client_facts_new();

	for_each_element(const struct client_queue, queue, facts->queues)
		*(struct client_queue *)array_add(copy->queues) = (struct client_queue){
			queue->kind, g_strdup(queue->address), queue->listener, queue->socket,
			.is_served = queue->is_served};
	for_each_element(const struct thread_activity, worker, facts->workers)
		activities_add(copy->workers, worker);
	return copy;
}

static void replace(struct process_facts *facts, struct client_facts *clients)
{
	client_facts_unref(facts->clients);
	facts->clients = clients;
}

void survey_client_queues(struct client_queues *queues, const struct survey *survey)
{
	const struct raw_events *raw = survey->raw;
	struct process_facts *facts = &survey->image->facts;
	bool is_listening = note_threads(queues, raw);

	if (!raw->listeners->len && !facts->clients)
		return;

	struct client_facts *clients = client_facts_new();

	for_each_element(const struct listener_event, event, raw->listeners)
		add_queues(queues, raw, event, is_listening, clients->queues);
	follow_standstills(queues, clients->queues, raw->sweep_time);
	if (clients->queues->len) {
		list_client_workers(survey, clients);
		facts->client_sums = sum_up(raw, clients->queues);
		queues->waited_at = raw->sweep_time;
		replace(facts, clients);
		return;
	}
	client_facts_unref(clients);
	if (has_waiting_clients(facts->clients))
		replace(facts, emptied(facts->clients));
	else if (raw->sweep_time > queues->waited_at + KEPT_NS)
		replace(facts, NULL);
}
