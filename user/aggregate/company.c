#include "aggregate/company.h"

/* The waiters at one stack share a search, whatever their locks. */
struct search {
	GPtrArray *inside;	   /* struct thread_state */
	GHashTable *waiter_counts; /* of those, by the lock that they wait for */
	unsigned int idle_count;
	const struct thread_state *idle;
};

static void search_free(void *data)
{
	struct search *search = data;

	g_ptr_array_unref(search->inside);
	g_hash_table_unref(search->waiter_counts);
	g_free(search);
}

GHashTable *companies_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, search_free);
}

static struct search *search_new(GHashTable *thread_states, const struct stack *waiter)
{
	struct search *search = g_new(struct search, 1);

	*search = (struct search){g_ptr_array_new(), .waiter_counts = g_hash_table_new(NULL, NULL)};
	for_each_value(struct thread_state, other, thread_states) {
		if (!stack_shares_lock_site(waiter, other->of.stack))
			continue;
		g_ptr_array_add(search->inside, other);
		count_up(search->waiter_counts, other->of.lock, 1);
		if (thread_waits_for_work(other) && !other->of.lock) {
			search->idle_count++;
			search->idle = other;
		}
	}
	return search;
}

struct company company_of(GHashTable *companies, GHashTable *thread_states,
			  const struct thread_state *waiter)
{
	if (!waiter->of.stack)
		return (struct company){0};

	void *key = NUMBER_KEY(waiter->of.stack->hash);

	if (!g_hash_table_contains(companies, key))
		g_hash_table_insert(companies, key, search_new(thread_states, waiter->of.stack));

	const struct search *search = g_hash_table_lookup(companies, key);
	struct company company = {search->inside->len -
					  count_up(search->waiter_counts, waiter->of.lock, 0),
				  search->idle_count, .idle = search->idle};

	if (company.count != 1)
		return company;
	for_each_pointer(const struct thread_state, other, search->inside)
		if (other->of.lock != waiter->of.lock)
			company.only = other;
	return company;
}
