#include "engine/run_queue.h"

#include <string.h>

#include "aggregate/jobs.h"
#include "process/status.h"

/* For each second. A finding needs well over this. */
static const double MIN_STALL = 0.1;
/* For one interval: a whole node may be short of CPUs. */
#define MAX_VICTIMS 64
#define MAX_NAMED_USES 128

struct named_use {
	struct cpu_user user;
	unsigned int cpu;
	uint32_t job; /* 0 if it is not watched */
};

static void named_use_clear(void *data)
{
	cpu_user_clear(&((struct named_use *)data)->user);
}

static int busiest_first(const void *a, const void *b)
{
	return descending((double)((const struct counted_cpu_use *)a)->use.ns,
			  (double)((const struct counted_cpu_use *)b)->use.ns);
}

static uint32_t job_with(const struct interval *interval, pid_t pid)
{
	for_each_element(const struct update, update, interval->updates)
		if (update->process->pid == pid)
			return job_of_update(update);
	return 0;
}

static GArray *name_uses(GArray *counted, struct node *node, const struct interval *interval)
{
	GArray *uses = array_new(sizeof(struct named_use), named_use_clear);

	g_array_sort(counted, busiest_first);
	g_array_set_size(counted, MIN(counted->len, MAX_NAMED_USES));
	for_each_element(const struct counted_cpu_use, one, counted) {
		pid_t pid = (pid_t)one->key.pid;
		g_autofree char *membership = pid ? read_proc(pid, "cgroup") : NULL;
		gssize length = (gssize)strnlen(one->use.name, sizeof(one->use.name));

		*(struct named_use *)array_add(uses) =
			(struct named_use){{pid,
					    length ? g_utf8_make_valid(one->use.name, length)
						   : g_strdup(ANOTHER_PROCESS),
					    membership ? node_container(node, membership) : NULL,
					    seconds_from_ns(one->use.ns)},
					   one->key.cpu,
					   job_with(interval, pid)};
	}
	return uses;
}

/* Threads may be pinned apart from their process. */
static bool allowed_cpus(const struct process_snapshot *process, cpu_set_t *cpus)
{
	const struct thread_snapshot *worst = NULL;

	for_each_element(const struct thread_snapshot, thread, process->threads)
		if (thread->tid && !thread->exited &&
		    (!worst || thread->stalled_seconds > worst->stalled_seconds))
			worst = thread;
	return worst && !sched_getaffinity(worst->tid, sizeof(*cpus), cpus);
}

static void share_out(const struct update *update, const GArray *uses)
{
	uint32_t job = job_of_update(update);
	g_autoptr(GPtrArray) rivals = g_ptr_array_new();
	double total = 0;
	cpu_set_t cpus;

	if (!allowed_cpus(update->process, &cpus))
		return;
	for_each_element(struct named_use, use, uses) {
		if (use->job != job && CPU_ISSET(use->cpu, &cpus)) {
			g_ptr_array_add(rivals, use);
			total += use->user.seconds;
		}
	}
	for_each_pointer(const struct named_use, use, rivals) {
		struct cpu_user user = use->user;

		user.seconds *= cpu_split_of(update).behind_others / total;
		add_cpu_user(update, &user);
	}
}

void note_cpu_users(struct capture *capture, struct node *node, const struct interval *interval,
		    bool always_counts)
{
	g_autoptr(GPtrArray) victims = g_ptr_array_new();

	for_each_element(struct update, update, interval->updates)
		if (victims->len < MAX_VICTIMS &&
		    cpu_split_of(update).behind_others >
			    MIN_STALL * interval->snapshot->duration_seconds)
			g_ptr_array_add(victims, update);

	g_autoptr(GArray) counted =
		capture_take_cpu_uses(capture, always_counts || victims->len > 0);
	g_autoptr(GArray) uses = victims->len ? name_uses(counted, node, interval) : NULL;

	for_each_pointer(const struct update, update, victims)
		share_out(update, uses);
}
