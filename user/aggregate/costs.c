#include "aggregate/costs.h"

struct weighted_stack {
	struct stack *stack;
	double weight;
	double waits_weight;
};

struct thread_costs {
	thread_id thread;
	double ns;
	double weight;
	double waits;
	double waits_weight;
	/* struct weighted_stack, by stack, with NULL for those past the budget. Most have none. */
	GHashTable *stacks;
};

struct cost_table {
	GHashTable *threads;
	size_t *stack_budget;
};

static guint hash_stack(const void *stack)
{
	return stack ? (guint)((const struct stack *)stack)->hash : 0;
}

static gboolean equal_stacks(const void *a, const void *b)
{
	return stack_equal(a, b);
}

static void thread_costs_free(void *costs)
{
	g_clear_pointer(&((struct thread_costs *)costs)->stacks, g_hash_table_unref);
	g_free(costs);
}

struct cost_table *cost_table_new(size_t *stack_budget)
{
	struct cost_table *table = g_new(struct cost_table, 1);

	table->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_costs_free);
	table->stack_budget = stack_budget;
	return table;
}

void cost_table_free(struct cost_table *table)
{
	for_each_value(const struct thread_costs, thread, table->threads)
		if (thread->stacks)
			*table->stack_budget += g_hash_table_size(thread->stacks) -
						g_hash_table_contains(thread->stacks, NULL);
	g_hash_table_unref(table->threads);
	g_free(table);
}

static struct weighted_stack *entry_for(struct cost_table *table, struct thread_costs *costs,
					struct stack *stack)
{
	if (!costs->stacks)
		costs->stacks =
			g_hash_table_new_full(hash_stack, equal_stacks, stack_unref, g_free);

	struct weighted_stack *entry = g_hash_table_lookup(costs->stacks, stack);

	if (!entry && !*table->stack_budget) {
		stack = NULL;
		entry = g_hash_table_lookup(costs->stacks, NULL);
	}
	if (entry)
		return entry;
	entry = g_new0(struct weighted_stack, 1);
	entry->stack = stack_ref(stack);
	g_hash_table_insert(costs->stacks, entry->stack, entry);
	*table->stack_budget -= stack != NULL;
	return entry;
}

static struct thread_costs *costs_of(struct cost_table *table, thread_id thread)
{
	struct thread_costs *costs = g_hash_table_lookup(table->threads, NUMBER_KEY(thread));

	if (!costs) {
		costs = g_new0(struct thread_costs, 1);
		costs->thread = thread;
		g_hash_table_insert(table->threads, NUMBER_KEY(thread), costs);
	}
	return costs;
}

static void add_weights(struct cost_table *table, struct thread_costs *costs,
			const struct weighted_stack *more)
{
	struct weighted_stack *entry = entry_for(table, costs, more->stack);

	entry->weight += more->weight;
	costs->weight += more->weight;
	entry->waits_weight += more->waits_weight;
	costs->waits_weight += more->waits_weight;
}

void cost_table_add_waits(struct cost_table *table, const struct attribution *of, double ns,
			  uint64_t waits)
{
	struct thread_costs *costs = costs_of(table, of->thread);
	/* A sample stands for as many times its waits as it does for its time. */
	double waits_weight = ns > 0 ? (double)waits * of->weight / ns : 0;

	costs->ns += ns;
	costs->waits += (double)waits;
	if (of->stack && of->weight > 0)
		add_weights(table, costs,
			    &(struct weighted_stack){of->stack, of->weight, waits_weight});
}

void cost_table_add(struct cost_table *table, const struct attribution *of, double ns)
{
	cost_table_add_waits(table, of, ns, 0);
}

void cost_table_merge(struct cost_table *table, const struct cost_table *more, GHashTable *listed)
{
	for_each_value(const struct thread_costs, from, more->threads) {
		bool is_listed = g_hash_table_contains(listed, NUMBER_KEY(from->thread));
		struct thread_costs *costs =
			costs_of(table, is_listed ? from->thread : OVERFLOW_THREAD);

		costs->ns += from->ns;
		costs->waits += from->waits;
		for_each_value(const struct weighted_stack, entry, from->stacks)
			add_weights(table, costs, entry);
	}
}

static void cost_clear(void *cost)
{
	stack_unref(((struct cost *)cost)->stack);
}

GArray *costs_new(void)
{
	return array_new(sizeof(struct cost), cost_clear);
}

static void append(GArray *costs, struct cost cost)
{
	if (cost.seconds <= 0)
		return;
	stack_ref(cost.stack);
	g_array_append_val(costs, cost);
}

void costs_add(GArray *costs, thread_id thread, struct stack *stack, double seconds)
{
	append(costs, (struct cost){stack, thread, seconds, 0});
}

void cost_table_split(const struct cost_table *table, GArray *costs)
{
	for_each_value(const struct thread_costs, thread, table->threads) {
		double seconds = thread->ns / NS_PER_SECOND;

		if (thread->weight <= 0)
			append(costs, (struct cost){NULL, thread->thread, seconds, thread->waits});
		for_each_value(const struct weighted_stack, entry, thread->stacks) {
			double of_time = entry->weight / thread->weight;
			double of_waits = thread->waits_weight > 0
						  ? entry->waits_weight / thread->waits_weight
						  : of_time;

			append(costs, (struct cost){entry->stack, thread->thread, seconds * of_time,
						    thread->waits * of_waits});
		}
	}
}

static int heaviest_first(const void *left, const void *right)
{
	return descending((*(struct weighted_stack *const *)left)->weight,
			  (*(struct weighted_stack *const *)right)->weight);
}

/* The stacks of the brief threads, heaviest first. The weights add up to 1. */
static GPtrArray *pool_stacks(const struct cost_table *table, GHashTable *brief)
{
	g_autoptr(GHashTable) by_stack = g_hash_table_new(hash_stack, equal_stacks);
	GPtrArray *pool = g_ptr_array_new_with_free_func(g_free);
	double total = 0;

	for_each_value(const struct thread_costs, thread, table->threads) {
		if (!g_hash_table_contains(brief, NUMBER_KEY(thread->thread)))
			continue;
		for_each_value(const struct weighted_stack, entry, thread->stacks) {
			struct weighted_stack *sum = g_hash_table_lookup(by_stack, entry->stack);

			if (!entry->stack)
				continue;
			if (!sum) {
				sum = g_new0(struct weighted_stack, 1);
				sum->stack = entry->stack;
				g_hash_table_insert(by_stack, sum->stack, sum);
				g_ptr_array_add(pool, sum);
			}
			sum->weight += entry->weight;
			total += entry->weight;
		}
	}
	for_each_pointer(struct weighted_stack, sum, pool)
		sum->weight /= total;
	g_ptr_array_sort(pool, heaviest_first);
	return pool;
}

static bool needs_pool(const struct cost *cost, GHashTable *brief)
{
	return !cost->stack && g_hash_table_contains(brief, NUMBER_KEY(cost->thread));
}

double cost_table_split_pooled(const struct cost_table *table, GHashTable *brief, GArray *costs)
{
	g_autoptr(GPtrArray) pool = pool_stacks(table, brief);
	double seconds = 0, owed = 0, lent = 0;
	guint next = 0;
	struct stack *stack = NULL;

	cost_table_split(table, costs);
	for_each_element(const struct cost, cost, costs)
		seconds += needs_pool(cost, brief) ? cost->seconds : 0;
	/* Each thread gets one stack, so that there are no more costs than before. */
	for_each_element(struct cost, cost, costs) {
		if (!needs_pool(cost, brief))
			continue;
		for (; owed < cost->seconds / 2 && next < pool->len; next++) {
			const struct weighted_stack *sum = pool->pdata[next];

			stack = sum->stack;
			owed += sum->weight * seconds;
		}
		cost->stack = stack_ref(stack);
		owed -= cost->seconds;
		lent += stack ? cost->seconds : 0;
	}
	return lent;
}

static int by_thread_and_stack(const void *left, const void *right)
{
	const struct cost *a = left, *b = right;

	return descending(b->thread, a->thread) ?: stack_order(a->stack, b->stack);
}

static int costliest_first(const void *left, const void *right)
{
	return descending(((const struct cost *)left)->seconds,
			  ((const struct cost *)right)->seconds);
}

void costs_merge(GArray *costs)
{
	struct cost *kept = NULL;
	guint count = 0;

	g_array_sort(costs, by_thread_and_stack);
	for_each_element(struct cost, cost, costs) {
		if (kept && kept->thread == cost->thread && stack_equal(kept->stack, cost->stack)) {
			kept->seconds += cost->seconds;
			kept->waits += cost->waits;
			cost->seconds = -1;
		} else {
			kept = cost;
			count++;
		}
	}
	g_array_sort(costs, costliest_first);
	g_array_set_size(costs, count);
}

double costs_total(const GArray *costs)
{
	double seconds = 0;

	for_each_element(const struct cost, cost, costs)
		seconds += cost->seconds;
	return seconds;
}
