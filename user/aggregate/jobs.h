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

/* What that gave one process; and a way to overrule it, unless that is backed off. */
struct cpu_split cpu_split_of(const struct update *update);
void set_cpu_split(const struct update *update, struct cpu_split split);

uint32_t job_of_update(const struct update *update);

/* Who had the CPUs in `behind_others`: a GArray of struct cpu_user, or NULL. */
const GArray *cpu_users_of(const struct update *update);
void add_cpu_user(const struct update *update, const struct cpu_user *user);
