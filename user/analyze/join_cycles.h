/* A deadlock of threads that wait for each other's end, with no lock in the cycle. */
#pragma once

#include "analyze/graph.h"

/* Adds a root for each, and an edge to it from each lock that one of its threads holds. */
void add_join_cycles(struct graph *graph);
