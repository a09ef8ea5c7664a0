/* Leads a server's waiting clients to the trouble that holds up its workers, if there is one. */
#pragma once

#include "analyze/graph.h"

/* Adds the edges of VIEW_CLIENTS. All else must have its root by now. */
void add_client_edges(struct graph *graph);

/* Once that view has its roots: a stalled server's stuck threads and blocked loops are its stall.
 */
void take_over_symptoms(struct graph *graph);
