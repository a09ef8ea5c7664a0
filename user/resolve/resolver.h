/*
 * Reads one process image on a worker: names its samples, asks its runtimes about its threads,
 * and turns the kernel's raw causes into resolved events. It keeps caches, and no totals.
 */
#pragma once

#include "cacheline/search.h"
#include "heap/walk_budget.h"
#include "model/resolved_events.h"
#include "process/node.h"
#include "resolve/sweep.h"

struct resolver;

/* Touches nothing of the target, so the engine's own thread may call it. `walks` may be NULL. */
struct resolver *resolver_new(pid_t pid, uint64_t start_ns, struct binary_cache *binaries,
			      struct node *node, struct walk_budget *walks);
/* A fresh one for the same process. One that `skips` it gives only totals, and says why. */
struct resolver *resolver_successor(const struct resolver *resolver, bool skips);
void resolver_free(struct resolver *resolver);

/* Returns NULL unless `raw` has a sweep. Until then, what the samples showed is kept. */
struct resolved_events *resolver_resolve(struct resolver *resolver, const struct raw_events *raw);

/* A GArray of struct chain_start, for the resolved events that it last returned; or NULL. */
GArray *resolver_take_chain_starts(struct resolver *resolver);

/* In place of resolver_resolve, for a process of which only a few threads will be looked at. */
struct inspector resolver_begin_looks(struct resolver *resolver, const struct raw_events *raw);

/* What the BPF programs need for this process, or NULL while no runtime has been recognised. */
const struct runtime_config *resolver_runtime_config(const struct resolver *resolver);

/* What its latest job wants of the kernel, in the search for cache lines; NULL with no search. */
const struct line_requests *resolver_line_requests(const struct resolver *resolver);

/* The CPU seconds that a look at all its tasks takes; negative if it has none. */
double resolver_task_poll_cost(const struct resolver *resolver);

/* For a fuzzer, which stands in for the runtime's BPF code. */
const struct process_image *resolver_image(const struct resolver *resolver);

/* As event_loops_hint. */
bool resolver_loop_hint(const struct resolver *resolver, struct loop_hint *hint);
