/* How busy each of the machine's CPUs has lately been. Any thread may ask. */
#pragma once

#include <sched.h>

#include "base/base.h"

struct cpu_load;

struct cpu_load *cpu_load_new(void);
void cpu_load_free(struct cpu_load *load);

/* Takes the text of /proc/stat as of `now`, in seconds. cpu_load_of calls it when that is due. */
void cpu_load_update(struct cpu_load *load, const char *stat, double now);

/* How many of `cpus` were busy between the last two readings, on average; 0 if unknown. */
double cpu_load_of(struct cpu_load *load, const cpu_set_t *cpus);
