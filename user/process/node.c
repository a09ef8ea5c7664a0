#include "process/node.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/words.h"
#include "process/cgroup.h"
#include "process/container_ids.h"
#include "process/status.h"

#define MAX_SUGGESTIONS 5
/* A pod's sandbox has no log, so some look-up fails at every sweep. */
static const double MIN_LISTING_GAP_SECONDS = 0.25;

struct log {
	char *id;
	struct container *container;
};

struct node {
	char *name;
	char *pod_logs;
	struct cgroup_view *cgroups;
	unsigned int cpus;
	struct cpu_load *cpu_load;
	GMutex lock;	  /* guards the two below */
	GHashTable *logs; /* struct log, by short id */
	double next_listing_at;
};

static void log_free(void *data)
{
	struct log *log = data;

	g_free(log->id);
	container_unref(log->container);
	g_free(log);
}

struct node *node_new(const char *name, const char *pod_logs)
{
	struct node *node = g_atomic_rc_box_new(struct node);
	g_autofree char *membership = read_text_file("/proc/self", "cgroup");

	*node = (struct node){
		/* The kubelet's own default is the host's name in lower case. */
		.name = name ? g_strdup(name) : g_ascii_strdown(g_get_host_name(), -1),
		.pod_logs = g_strdup(pod_logs ?: DEFAULT_POD_LOGS),
		.cgroups = cgroup_view_new(CGROUP_MOUNT, membership ?: "", getpid()),
		.cpus = (unsigned int)sysconf(_SC_NPROCESSORS_ONLN),
		.cpu_load = cpu_load_new(),
		.logs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, log_free),
	};
	return node;
}

struct node *node_ref(struct node *node)
{
	return g_atomic_rc_box_acquire(node);
}

static void node_clear(void *data)
{
	struct node *node = data;

	g_free(node->name);
	g_free(node->pod_logs);
	cgroup_view_free(node->cgroups);
	cpu_load_free(node->cpu_load);
	g_hash_table_unref(node->logs);
}

void node_unref(struct node *node)
{
	if (node)
		g_atomic_rc_box_release_full(node, node_clear);
}

const char *node_name(const struct node *node)
{
	return node->name;
}

const char *node_pod_logs(const struct node *node)
{
	return node->pod_logs;
}

bool node_check_pod_logs(const struct node *node, GError **error)
{
	g_autoptr(GDir) files = g_dir_open(node->pod_logs, 0, NULL);

	return files ||
	       fail(error,
		    "cannot list %s, which names the pods: %s\nRun this on the pod's node. "
		    "In a container, mount that directory, or give --pod-logs its place.",
		    node->pod_logs, g_strerror(errno));
}

static void list_logs(struct node *node)
{
	if (monotonic_seconds() < node->next_listing_at)
		return;
	node->next_listing_at = monotonic_seconds() + MIN_LISTING_GAP_SECONDS;

	g_autoptr(GDir) files = g_dir_open(node->pod_logs, 0, NULL);

	if (files)
		g_hash_table_remove_all(node->logs);
	for (const char *name; files && g_hash_table_size(node->logs) < MAX_CONTAINER_LOGS &&
			       (name = g_dir_read_name(files));) {
		struct log log = {0};

		log.container = container_of_log(name, node->name, &log.id);
		if (log.container)
			g_hash_table_replace(node->logs, g_strndup(log.id, SHORT_ID_DIGITS),
					     g_memdup2(&log, sizeof(log)));
	}
}

static struct container *find_container(const struct node *node, const GPtrArray *ids)
{
	for_each_pointer(const char, id, ids) {
		g_autofree char *short_id = g_strndup(id, SHORT_ID_DIGITS);
		const struct log *log = g_hash_table_lookup(node->logs, short_id);

		if (log && g_str_has_prefix(id, log->id))
			return log->container;
	}
	return NULL;
}

struct container *node_container(struct node *node, const char *membership)
{
	g_autoptr(GPtrArray) ids = container_ids(membership);
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node->lock);

	if (ids->len && !find_container(node, ids))
		list_logs(node);
	return container_ref(find_container(node, ids));
}

struct throttling node_throttling(const struct node *node, const char *membership)
{
	return cgroup_throttling(node->cgroups, membership);
}

struct memory_limit node_memory_limit(const struct node *node, const char *membership)
{
	return cgroup_memory_limit(node->cgroups, membership);
}

unsigned int node_cpus(const struct node *node)
{
	return node->cpus;
}

double node_busy_cpus(const struct node *node, const cpu_set_t *cpus)
{
	return cpu_load_of(node->cpu_load, cpus);
}

GArray *node_pod_pids(struct node *node, const char *pod)
{
	GArray *pids = array_new(sizeof(pid_t), NULL);
	g_autoptr(GDir) entries = g_dir_open("/proc", 0, NULL);

	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
		g_autofree char *membership = pid ? read_proc(pid, "cgroup") : NULL;
		struct container *container = membership ? node_container(node, membership) : NULL;

		if (container_is_in(container, pod) && pid != getpid())
			g_array_append_val(pids, pid);
		container_unref(container);
	}
	return pids;
}

/* Those of the same name in another namespace, or whose names it begins, as a Deployment's does. */
static GPtrArray *pods_like(struct node *node, const char *pod)
{
	GPtrArray *pods = g_ptr_array_new_with_free_func(g_free);
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node->lock);

	list_logs(node);
	for_each_value(const struct log, log, node->logs) {
		const struct container *container = log->container;
		g_autofree char *name =
			g_strconcat(container->namespace, "/", container->pod, NULL);

		if (g_str_has_prefix(container->pod, strchr(pod, '/') + 1) &&
		    !g_ptr_array_find_with_equal_func(pods, name, g_str_equal, NULL))
			g_ptr_array_add(pods, g_steal_pointer(&name));
	}
	return pods;
}

bool node_refuse_pod(struct node *node, const char *pod, GError **error)
{
	if (!node_check_pod_logs(node, error))
		return false;

	g_autoptr(GPtrArray) similar = pods_like(node, pod);
	g_autofree char *suggestions = words_list(similar, MAX_SUGGESTIONS);

	if (g_ptr_array_find_with_equal_func(similar, pod, g_str_equal, NULL))
		return fail(
			error,
			"pod %s has no process that is watched here\nIts containers have exited, "
			"run in a sandbox such as gVisor or Kata, or are outside the daemon's "
			"--pid or --cgroup. In a container, waitwho needs the host's pids.",
			pod);
	if (similar->len)
		return fail(error, "no such pod on node %s: %s\nIt has %s.", node->name, pod,
			    suggestions);
	return fail(error,
		    "no such pod on node %s: %s\n`kubectl get pod -o wide` shows its node, and "
		    "`kubectl waitwho POD` asks the daemon there.",
		    node->name, pod);
}
