/*
 * Leaders and followers. Workers that queue on a lock whose holder waits for work, in the function
 * that takes the lock, are an idle pool: their waits have an idle root, however long they are.
 */
#pragma once

#include "aggregate/snapshot.h"

/*
 * Judges each lock over the snapshot's whole time, moves its followers' waiting to `idle`, and
 * lists the `idle_pools`. Call it on a new snapshot, before anyone else sees that. Returns it.
 */
struct process_snapshot *count_followers_as_idle(struct process_snapshot *process);
