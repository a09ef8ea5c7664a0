/* Follows a finding's waits from thread to thread. */
#pragma once

#include "analyze/graph.h"

/* Sets `chain`, from the finding's sorted waiters and holders. */
void add_chain(struct finding *finding, const struct resource *root);

/*
 * Sets `blame`, to the methods at the end of the chain. `behind_seconds` is the waiting of those
 * that are stuck behind the root's own waiters.
 */
void add_blame(struct finding *finding, const struct resource *root, double behind_seconds);
