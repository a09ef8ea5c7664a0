/* The part of a finding that lies in other processes. */
#pragma once

#include "analyze/graph.h"

/* Call once its detector is done with it. Leads its chain and its blame on to the root. */
void follow_across(const struct graph *graph, struct finding *finding, const struct resource *root);

/* For a finding whose root is a blocker: its threads, its chain and its blame. */
void add_blocker(const struct graph *graph, struct finding *finding, const struct resource *root);

/* For the step's process, or one of its `others`, that is not watched. The finding owns it. */
struct actor stand_in_for(struct finding *finding, const struct chain_step *step, pid_t pid);
