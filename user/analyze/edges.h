/* Says what each resource's holders wait for. */
#pragma once

#include "analyze/graph.h"

/* Gives the resources that have no root yet their edges in `view`. */
void add_edges(struct graph *graph, enum graph_view view);
