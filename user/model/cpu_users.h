/* The processes that had the CPUs for which another waited. */
#pragma once

#include "model/container.h"

struct cpu_user {
	pid_t pid; /* 0 for any that waitwho cannot see */
	char *name;
	struct container *container;
	double seconds; /* of the waiting, in proportion to its part of those CPUs' time */
};

void cpu_user_clear(void *user);

/* Both add to a GArray of them, which may be NULL at first. With too many, the least gives way. */
void cpu_users_add(GArray **users, const struct cpu_user *user);
void cpu_users_add_all(GArray **users, const GArray *more);
