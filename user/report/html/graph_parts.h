/* What every wait-for graph is made of. A node is known by its index. */
#pragma once

#include "analyze/finding.h"

/* Of a lock's waiting. Less would be noise beside the first box. */
static const double MIN_FOLD_SHARE = 0.05;

json_t *empty_graph(const char *title, pid_t pid);

/* Consumes `place`. */
int add_node(json_t *graph, const char *type, const char *name, json_t *place, const char *state);
/* The words that lead from what is awaited to the next node, if not "held by". */
void set_lead(json_t *graph, int node, const char *lead);
void add_edge(json_t *graph, int from, int to, double seconds);

/* `participants` is a GArray of struct participant. Those at one place share a node. */
void add_folds(json_t *graph, const GArray *participants, int lock, bool are_holders);

/* In chain_graph.c. */
json_t *chain_graph_json(const struct finding *finding);
