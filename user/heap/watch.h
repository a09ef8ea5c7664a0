/* Polls a process's memory and its runtime's heap, and walks that while it seems to grow. */
#pragma once

#include "heap/walk_budget.h"
#include "model/resolved_events.h"
#include "process/node.h"
#include "runtime/runtime.h"

struct heap_watch;

/* `runtime`, which may be filled in later, and `node` outlive it. `budget` may be NULL. */
struct heap_watch *heap_watch_new(const struct runtime *runtime, struct walk_budget *budget,
				  struct node *node, uint64_t start_ns);
void heap_watch_free(struct heap_watch *watch);

/* Call once the runtime is known. Takes the counters from which the first sums start. */
void heap_watch_start(struct heap_watch *watch, struct heap_facts *heap);

/* For a kernel counter of the type COUNTER_COLLECTING. */
void heap_watch_add_ticks(struct heap_watch *watch, const struct counter_key *key, uint64_t ns,
			  struct resolved_events *resolved);

struct heap_poll {
	const struct process *process; /* NULL if it cannot be read, or has ended */
	unsigned int sweep;
	bool is_profiled;
	bool was_backed_off;
	bool may_walk;
};

/* Updates the facts about memory. Call at each sweep, after its ticks, with the same `facts`. */
void heap_watch_poll(struct heap_watch *watch, const struct heap_poll *poll,
		     struct process_facts *facts);
