/* How busy the machine's CPUs are with all but waitwho. */
#pragma once

#include "aggregate/snapshot.h"

struct machine_cpu {
	double read_at;
	double spare_seconds; /* by then: idle, or waitwho's own; 0 if unknown */
};

void machine_cpu_start(struct machine_cpu *last);

/* Sets an interval's `machine_cpu_seconds` and `unwatched_cpu_seconds`, once it has all else. */
void note_machine_cpu(struct machine_cpu *last, bool is_whole_node, struct snapshot *interval);
