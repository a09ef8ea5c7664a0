/* Where a container's id is written: in its cgroup's path, and in the name of its log. */
#pragma once

#include "model/container.h"

/* As many digits as tell a node's containers apart. The kubelet cuts a long log name short. */
#define SHORT_ID_DIGITS 12

/*
 * The containers' ids in `membership`, the text of /proc/PID/cgroup. The outermost comes first,
 * since a container may name the cgroups below its own as it likes.
 */
GPtrArray *container_ids(const char *membership);

/* True if `membership` has a pod's cgroup. */
bool is_pod_membership(const char *membership);

/*
 * Reads POD_NAMESPACE_CONTAINER-ID.log, or returns NULL for any other name. `id` gets the digits
 * that it has, which are at least SHORT_ID_DIGITS.
 */
struct container *container_of_log(const char *file_name, const char *node, char **id);
