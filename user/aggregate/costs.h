/* Time by thread and stack. Each thread's sum is exact; samples only decide how it is split. */
#pragma once

#include "model/resolved_events.h"

/* Stands for all the threads of a process beyond the cap. */
#define OVERFLOW_THREAD UINT32_MAX

/* For an interval, or a whole profile. */
#define MAX_STACKS 20000

struct cost {
	struct stack *stack; /* NULL if the thread was never sampled */
	thread_id thread;
	double seconds;
	double waits; /* that finished there, or that it caused; an estimate */
};

struct cost_table;

/* `stack_budget` counts down the stacks that this table and its siblings may still keep. */
struct cost_table *cost_table_new(size_t *stack_budget);
void cost_table_free(struct cost_table *table);

/* Adds to the exact sum of `of`'s thread, and to the weight of its stack. */
void cost_table_add(struct cost_table *table, const struct attribution *of, double ns);

/* The same for a waiter, `waits` of whose waits finished in that time. */
void cost_table_add_waits(struct cost_table *table, const struct attribution *of, double ns,
			  uint64_t waits);

/* Adds one table to another. `listed` has the ids to keep: the rest count as OVERFLOW_THREAD. */
void cost_table_merge(struct cost_table *table, const struct cost_table *more, GHashTable *listed);

/* An empty GArray of struct cost. */
GArray *costs_new(void);

/* Appends the table's costs to `costs`. */
void cost_table_split(const struct cost_table *table, GArray *costs);

/*
 * The same, but those of the `brief` threads, a set of ids, that were never sampled get the stacks
 * of those that were, in proportion. Returns the seconds that went to stacks in that way.
 */
double cost_table_split_pooled(const struct cost_table *table, GHashTable *brief, GArray *costs);

void costs_add(GArray *costs, thread_id thread, struct stack *stack, double seconds);

/* Joins the entries of one thread and stack, and puts the costliest first. */
void costs_merge(GArray *costs);

double costs_total(const GArray *costs);
