/* Builds a root's finding: its threads, its counts, and all that waits behind it. */
#pragma once

#include "analyze/graph.h"

/* An empty finding about `root`'s trouble, which accounts for all that leads there. */
struct finding *finding_of(const struct resource *root, struct subject subject);
/* The same with the root's lock as the subject. */
struct finding *finding_of_lock(const struct resource *root);

/* Adds the lock's waits and hand-overs, and what the futex probe saw of it, to the evidence. */
void add_lock_counts(struct finding *finding, const struct lock_snapshot *lock);

/* Adds the lock's waiters, holders and counts over the whole window. */
void add_lock_history(struct finding *finding, const struct lock_snapshot *lock);

/* Adds an open wait's thread as a waiter and, `with_holder`, its holder as a holder. */
void add_open_wait(struct finding *finding, const struct open_wait *wait, bool with_holder);

/*
 * Call once the root's own waiters and holders are in. Adds the threads that are stuck behind
 * them, sorts all, and sets `lost_seconds`, `blame` and `chain`.
 */
void sum_up(struct finding *finding, const struct resource *root);

/* Adds the threads that may hold the lock for which `wait` is, if its holder is unknown. */
void add_suspects(struct finding *finding, const struct open_wait *wait);

/* Adds the clients of any server that `root` holds up, to the summary and to the evidence. */
void add_clients_behind(struct finding *finding, const struct resource *root);
