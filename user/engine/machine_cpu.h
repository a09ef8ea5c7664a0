/* How busy the machine's CPUs are with all but waitwho. */
#pragma once

#include "base/base.h"

/* Zero it before the first call. */
struct machine_cpu {
	double read_at;
	double spare_seconds; /* by then: idle, or waitwho's own */
};

/* The CPUs that were in use since the last call, on average; 0 if that is not known. */
double machine_cpus_in_use(struct machine_cpu *last);
