/* Control groups, v1 and v2: who is in one, and how its limits bear on it. */
#pragma once

#include "base/base.h"

/*
 * Finds the directory of a cgroup given as a path under its mount, or as /proc/PID/cgroup
 * spells it. Returns NULL, and says why, for anything else.
 */
char *cgroup_resolve(const char *path, GError **error);

/* The distinct paths in `membership`, the text of /proc/PID/cgroup, each with a newline. */
char *cgroup_paths(const char *membership);

/* True if one of those is in or below `cgroup`: a path, or a directory that may be gone. */
bool cgroup_paths_are_in(const char *paths, const char *cgroup);

#define MAX_CGROUPS 4096
#define TOO_MANY_CGROUPS \
	"There are too many cgroups below this one. Processes in the deepest may be missing."

/*
 * The pids in the cgroup and in those below it, as a GArray of pid_t. `is_cut_short` says
 * whether the walk stopped at MAX_CGROUPS.
 */
GArray *cgroup_pids(const char *directory, bool *is_cut_short);

/* Where the paths in /proc/PID/cgroup lead. In a cgroup namespace, they start from its root. */
struct cgroup_view;

/* `mount` has the hierarchies. The others are the caller's own /proc/self/cgroup and pid. */
struct cgroup_view *cgroup_view_new(const char *mount, const char *own_membership, pid_t own_pid);
void cgroup_view_free(struct cgroup_view *view);

struct throttling {
	double seconds;
	uint64_t limit;	  /* a hash of the cgroup that has throttled most; 0 if none has */
	char cgroup[256]; /* its path in its hierarchy, cut to fit */
	double quota;	  /* in CPUs; 0 if it has been lifted */
};

/*
 * What CPU limits have throttled the cgroups that `membership`, the text of /proc/PID/cgroup,
 * names, and their ancestors.
 */
struct throttling cgroup_throttling(const struct cgroup_view *view, const char *membership);

struct memory_limit {
	double bytes;	   /* 0 if there is none */
	double used_bytes; /* less the cache of files, which the kernel drops before it kills */
};

/* Of those cgroups, the limit with the least room left. */
struct memory_limit cgroup_memory_limit(const struct cgroup_view *view, const char *membership);

#define CGROUP_MOUNT "/sys/fs/cgroup"
