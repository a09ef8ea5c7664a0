#include "base/servers.h"

static void occupation_clear(void *data)
{
	struct occupation *occupation = data;

	stack_unref(occupation->stack);
	g_free(occupation->peer);
}

GArray *occupations_new(void)
{
	return array_new(sizeof(struct occupation), occupation_clear);
}

void occupations_add(GArray *occupations, const struct occupation *model)
{
	struct occupation *added = array_add(occupations);

	*added = *model;
	stack_ref(added->stack);
	added->peer = g_strdup(model->peer);
}

static GArray *occupations_copy(const GArray *from)
{
	GArray *copy = occupations_new();

	for_each_element(const struct occupation, occupation, from)
		occupations_add(copy, occupation);
	return copy;
}

void pool_facts_init(struct pool_facts *pool)
{
	*pool = (struct pool_facts){.holders = occupations_new(),
				    .uses = occupations_new(),
				    .others = occupations_new()};
}

void pool_facts_copy(struct pool_facts *to, const struct pool_facts *from)
{
	*to = *from;
	to->holders = occupations_copy(from->holders);
	to->uses = occupations_copy(from->uses);
	to->others = occupations_copy(from->others);
}

void pool_facts_clear(void *data)
{
	struct pool_facts *pool = data;

	g_array_unref(pool->holders);
	g_array_unref(pool->uses);
	g_array_unref(pool->others);
}

static void crew_facts_clear(void *crew)
{
	g_array_unref(((struct crew_facts *)crew)->workers);
}

struct server_facts *server_facts_new(void)
{
	struct server_facts *facts = g_atomic_rc_box_new0(struct server_facts);

	facts->pools = array_new(sizeof(struct pool_facts), pool_facts_clear);
	facts->crews = array_new(sizeof(struct crew_facts), crew_facts_clear);
	return facts;
}

struct server_facts *server_facts_ref(struct server_facts *facts)
{
	return facts ? g_atomic_rc_box_acquire(facts) : NULL;
}

static void server_facts_clear(void *data)
{
	struct server_facts *facts = data;

	g_array_unref(facts->pools);
	g_array_unref(facts->crews);
}

void server_facts_unref(struct server_facts *facts)
{
	if (facts)
		g_atomic_rc_box_release_full(facts, server_facts_clear);
}

const struct pool_facts *find_pool(const struct server_facts *facts, remote_addr address)
{
	if (!facts)
		return NULL;
	for_each_element(const struct pool_facts, pool, facts->pools)
		if (pool->address == address)
			return pool;
	return NULL;
}
