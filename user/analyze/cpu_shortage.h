/* Finds the processes that lose a real share for lack of a CPU, and groups them by the cause. */
#pragma once

#include "aggregate/snapshot.h"

enum shortage_cause {
	SHORTAGE_LIMIT,
	SHORTAGE_OTHER_WORK,
	SHORTAGE_OWN_WORK, /* their job fills its CPUs by itself, and so is not starved */
};

struct cpu_shortage {
	enum shortage_cause cause;
	uint64_t key;	      /* tells it from others of its cause: by the cgroup, or by the job */
	GPtrArray *processes; /* struct process_snapshot: the living first, then the worst hit */
};

/* A GArray of struct cpu_shortage, from a GPtrArray of struct process_snapshot. */
GArray *find_cpu_shortages(const GPtrArray *processes);
