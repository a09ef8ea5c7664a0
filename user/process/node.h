/*
 * What the machine knows of its processes: their pods and their limits. It asks neither the API
 * server nor the container runtime. Any thread may call these.
 */
#pragma once

#include "model/container.h"
#include "process/cgroup.h"
#include "process/cpu_load.h"

#define DEFAULT_POD_LOGS "/var/log/containers"
/* A node runs a few hundred containers, and keeps a dead one's log for each. */
#define MAX_CONTAINER_LOGS 16384

struct node;

/* NULL stands for the host's name, and for DEFAULT_POD_LOGS. */
struct node *node_new(const char *name, const char *pod_logs);
struct node *node_ref(struct node *node);
void node_unref(struct node *node);

const char *node_name(const struct node *node);

/* The directory whose file names give the containers theirs. */
const char *node_pod_logs(const struct node *node);

/* Returns false, and says why, if that directory cannot be listed. */
bool node_check_pod_logs(const struct node *node, GError **error);

/* `membership` is the text of /proc/PID/cgroup. Returns a reference, or NULL if it names none. */
struct container *node_container(struct node *node, const char *membership);

/* As their namesakes in cgroup.h. */
struct throttling node_throttling(const struct node *node, const char *membership);
struct memory_limit node_memory_limit(const struct node *node, const char *membership);

/* Those that were online at the start. */
unsigned int node_cpus(const struct node *node);
/* As cpu_load_of. */
double node_busy_cpus(const struct node *node, const cpu_set_t *cpus);

/* The processes of `pod`, which is NAMESPACE/NAME, as a GArray of pid_t. It reads all of /proc. */
GArray *node_pod_pids(struct node *node, const char *pod);

/* Says that `pod` has no process here, and what the likely cause is. Returns false. */
bool node_refuse_pod(struct node *node, const char *pod, GError **error);
