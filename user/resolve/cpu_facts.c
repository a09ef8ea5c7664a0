#include "resolve/cpu_facts.h"

#include <math.h>

/* A narrowed affinity is noticed within this many. */
#define SWEEPS_PER_AFFINITY 30

/* On cgroup v1, a process that is exiting shows as being in the root. It has no executable then. */
static bool is_exiting(const struct process_image *image)
{
	g_autofree char *executable = process_read_link(image->context.process, "exe");

	return !executable;
}

static void note_cgroups(struct process_facts *facts, const char *membership)
{
	if (facts->cgroup == g_str_hash(membership))
		return;

	g_autofree char *paths = cgroup_paths(membership);

	facts->cgroup = g_str_hash(membership);
	g_clear_pointer(&facts->cgroup_paths, g_ref_string_release);
	facts->cgroup_paths = g_ref_string_new(paths);
}

static double throttled_seconds(struct process_image *image, const struct node *node)
{
	g_autofree char *membership = process_read_proc(image->context.process, "cgroup");

	if (!membership || (image->facts.cgroup != g_str_hash(membership) && is_exiting(image)))
		return 0;

	struct throttling throttling = node_throttling(node, membership);

	note_cgroups(&image->facts, membership);
	image->facts.cpu_limit = throttling.limit;
	image->facts.cpu_quota = throttling.quota;
	g_free(image->facts.cpu_limit_cgroup);
	image->facts.cpu_limit_cgroup =
		throttling.limit ? g_utf8_make_valid(throttling.cgroup, -1) : NULL;
	return throttling.seconds;
}

static void note_throttling(struct cpu_facts *last, struct process_image *image,
			    const struct node *node, const struct raw_events *raw)
{
	/* It wanted no CPU, so whatever its cgroup lost meanwhile was lost by others. */
	if (raw->backoff_end == BACKOFF_RAN_OUT) {
		last->throttled_so_far = INFINITY;
		return;
	}

	double throttled = throttled_seconds(image, node);

	image->facts.throttled_seconds = MAX(throttled - last->throttled_so_far, 0);
	/* A process that has just ended reads as 0. */
	if (throttled > 0 || isinf(last->throttled_so_far))
		last->throttled_so_far = throttled;
}

/* Threads may be pinned apart from their process, so ask those that want a CPU. */
static void note_allowed(struct cpu_facts *last, struct process_image *image,
			 const struct raw_events *raw)
{
	if (image->sweeps % SWEEPS_PER_AFFINITY == 0)
		CPU_ZERO(&last->wanted);
	for_each_element(const struct raw_thread_state, raw_state, raw->raw_states) {
		cpu_set_t allowed;

		if (raw_state->phase != PHASE_BLOCKED &&
		    !sched_getaffinity((pid_t)raw_state->who.tid, sizeof(allowed), &allowed))
			CPU_OR(&last->wanted, &last->wanted, &allowed);
	}
	if (CPU_COUNT(&last->wanted))
		last->allowed = last->wanted;

	g_autoptr(GBytes) set = g_bytes_new_static(&last->allowed, sizeof(cpu_set_t));

	image->facts.cpus = (unsigned int)CPU_COUNT(&last->allowed);
	image->facts.cpu_set = image->facts.cpus ? g_bytes_hash(set) : 0;
}

void cpu_facts_start(struct cpu_facts *last, struct process_image *image, const struct node *node)
{
	last->throttled_so_far = throttled_seconds(image, node);
	(void)sched_getaffinity(image->pid, sizeof(last->allowed), &last->allowed);
}

void note_cpu_facts(struct cpu_facts *last, struct process_image *image, const struct node *node,
		    const struct raw_events *raw)
{
	note_throttling(last, image, node, raw);
	note_allowed(last, image, raw);
	image->facts.busy_cpus =
		image->facts.cpus < node_cpus(node) && raw->backoff_end != BACKOFF_RAN_OUT
			? node_busy_cpus(node, &last->allowed)
			: 0;
}
