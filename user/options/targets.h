/* Finds the processes that a call names. */
#pragma once

#include "process/node.h"
#include "process/selector.h"

/*
 * Replaces each of `pids` with what `find` gives. Those for which it gives 0 and an error are left
 * out, with one sentence in `notes`, since a list from pgrep has processes that are gone by now.
 * Fails, with the first error, if that would leave none.
 */
bool narrow_pids(GArray *pids, pid_t (*find)(const void *context, pid_t pid, GError **error),
		 const void *context, GPtrArray *notes, GError **error);

/*
 * Narrows `pids` to processes that can be watched, where a thread's id means its process. Turns
 * `cgroup`, if set, into its directory.
 */
bool resolve_targets(GArray *pids, char **cgroup, GPtrArray *notes, GError **error);

/* `pod` is NAMESPACE/NAME, or NULL. It must have a process on this node. */
bool check_pod(struct node *node, const char *pod, GError **error);

/* `selector` may be NULL. It must match a process now. */
bool check_selector(struct node *node, struct selector *selector, GError **error);

/* One that has exited meanwhile passes. */
bool check_readable(const GArray *pids, GError **error);
