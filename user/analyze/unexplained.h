/* The findings of last resort: stalls that no other finding accounts for. */
#pragma once

#include "analyze/graph.h"

/* What the findings so far say of each thread. */
struct explained;

/* Of those that are ignored too, or they would come back under another name. */
struct explained *explained_new(const GPtrArray *findings);
void explained_free(struct explained *explained);

/* A finding has the thread's present wait, as a waiter's or a holder's. */
bool is_explained(const struct explained *explained, const struct thread_snapshot *thread);
/* Its waiting for locks and pools that findings have. */
double explained_seconds(const struct explained *explained, const struct thread_snapshot *thread);

/* Each adds its roots to the graph. */
void add_blocked_event_loops(struct graph *graph, const struct explained *explained);
void add_stuck_siblings(struct graph *graph, const struct explained *explained);
void add_stuck_threads(struct graph *graph, const struct explained *explained);
