/* Tells the user what found no room in the kernel's tables. */
#pragma once

#include "aggregate/snapshot.h"
#include "control.h"

#define NO_ROOM_FOR_THREADS "The kernel had no room to follow some threads."

/* Adds the losses between two readings to the snapshot's `lost_events` and `limits`. */
void report_losses(struct snapshot *snapshot, const struct losses *before,
		   const struct losses *now);
