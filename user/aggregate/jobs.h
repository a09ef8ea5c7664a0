/*
 * A job is a process and its descendants in the same cgroup: a build, or a server and its workers.
 * Its threads may queue for the CPUs behind each other, or behind somebody else's work.
 */
#pragma once

#include "aggregate/interval.h"

/*
 * Gives each process its `job`, and the interval's totals their `cpu_split`. Call it once all are
 * added, and the snapshot has its duration and `machine_cpu_seconds`.
 */
void split_cpu_waits(const struct interval *interval);
