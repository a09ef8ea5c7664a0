#include "model/clients.h"

static void client_queue_clear(void *queue)
{
	g_free(((struct client_queue *)queue)->address);
}

struct client_facts *client_facts_new(void)
{
	struct client_facts *facts = g_atomic_rc_box_new(struct client_facts);

	*facts = (struct client_facts){array_new(sizeof(struct client_queue), client_queue_clear),
				       activities_new()};
	return facts;
}

struct client_facts *client_facts_ref(struct client_facts *facts)
{
	return facts ? g_atomic_rc_box_acquire(facts) : NULL;
}

static void client_facts_clear(void *data)
{
	struct client_facts *facts = data;

	g_array_unref(facts->queues);
	g_array_unref(facts->workers);
}

void client_facts_unref(struct client_facts *facts)
{
	if (facts)
		g_atomic_rc_box_release_full(facts, client_facts_clear);
}

bool has_waiting_clients(const struct client_facts *facts)
{
	if (!facts)
		return false;
	for_each_element(const struct client_queue, queue, facts->queues)
		if (queue->clients)
			return true;
	return false;
}

void client_sums_add(struct client_sums *to, const struct client_sums *more)
{
	to->delayed_seconds += more->delayed_seconds;
	to->delay_sum += more->delay_sum;
	to->client_seconds += more->client_seconds;
	to->moves += more->moves;
}
