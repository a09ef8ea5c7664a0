/* HotSpot's own account of its pauses: the counters that `jstat` shows, and the heap's. */
#pragma once

#include "model/pauses.h"
#include "runtime/jvm/structs.h"

struct jvm_safepoints;

/* Never fails: what this JVM lacks is left out. `process` outlives it. */
struct jvm_safepoints *jvm_safepoints_new(const struct process *process,
					  const struct jvm_structs *structs);
void jvm_safepoints_free(struct jvm_safepoints *safepoints);

/* Call at each sweep, before the functions below. */
void jvm_safepoints_poll(struct jvm_safepoints *safepoints);

/* False only if the counters show that no pause fell in the last two sweeps. */
bool jvm_has_paused_lately(const struct jvm_safepoints *safepoints);

/* Gives the pauses since the last call. */
void jvm_safepoints_take(struct jvm_safepoints *safepoints, struct collector *collector,
			 struct pause_sums *sums);

/* A static sentence on what cannot be seen of this JVM's pauses, or NULL. */
const char *jvm_safepoints_limit(const struct jvm_safepoints *safepoints);
