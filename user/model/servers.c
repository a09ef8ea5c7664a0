#include "model/servers.h"

void thread_activity_copy(struct thread_activity *to, const struct thread_activity *from)
{
	*to = *from;
	stack_ref(to->stack);
	wait_object_ref(to->object);
	to->peer = g_strdup(from->peer);
}

void thread_activity_clear(void *data)
{
	struct thread_activity *thread_activity = data;

	stack_unref(thread_activity->stack);
	g_free(thread_activity->peer);
	wait_object_unref(thread_activity->object);
}

bool awaits_room(const struct thread_activity *wait)
{
	return wait->object && wait->object->kind == OBJECT_QUEUE && wait->object->is_output;
}

const struct thread_activity *find_activity(const GArray *activities, thread_id thread)
{
	if (!activities)
		return NULL;
	for_each_element(const struct thread_activity, activity, activities)
		if (activity->thread == thread)
			return activity;
	return NULL;
}

GArray *activities_new(void)
{
	return array_new(sizeof(struct thread_activity), thread_activity_clear);
}

void activities_add(GArray *activities, const struct thread_activity *model)
{
	thread_activity_copy(array_add(activities), model);
}

static GArray *activities_copy(const GArray *from)
{
	GArray *copy = activities_new();

	for_each_element(const struct thread_activity, thread_activity, from)
		activities_add(copy, thread_activity);
	return copy;
}

void pool_facts_init(struct pool_facts *pool)
{
	*pool = (struct pool_facts){
		.holders = activities_new(), .uses = activities_new(), .others = activities_new()};
}

void pool_facts_copy(struct pool_facts *to, const struct pool_facts *from)
{
	*to = *from;
	to->holders = activities_copy(from->holders);
	to->uses = activities_copy(from->uses);
	to->others = activities_copy(from->others);
}

void pool_facts_clear(void *data)
{
	struct pool_facts *pool = data;

	g_array_unref(pool->holders);
	g_array_unref(pool->uses);
	g_array_unref(pool->others);
}

static void thread_pool_facts_clear(void *thread_pool)
{
	g_array_unref(((struct thread_pool_facts *)thread_pool)->workers);
}

struct server_facts *server_facts_new(void)
{
	struct server_facts *facts = g_atomic_rc_box_new0(struct server_facts);

	facts->pools = array_new(sizeof(struct pool_facts), pool_facts_clear);
	facts->thread_pools = array_new(sizeof(struct thread_pool_facts), thread_pool_facts_clear);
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
	g_array_unref(facts->thread_pools);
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
