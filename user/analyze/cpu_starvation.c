/* Threads lose a real share to a CPU limit or to others' work, themselves or behind a holder. */
#include "analyze/detector.h"

#include "analyze/cpu_culprits.h"

/* Of the loss. Less is not worth a clause. */
static const double MIN_TOLD_SHARE = 0.10;
#define MAX_NAMED_PROCESSES 3

struct sums {
	double own;
	double behind_holders;
	double throttled;
	const char *slowed_lock; /* a global one that has its own finding; or NULL */
	double cpus;		 /* that the processes used */
};

/* A shortage has a resource only if it is somebody else's doing. */
static bool is_starved(const struct graph *graph, const struct resource *resource)
{
	(void)graph;
	return resource->shortage != NULL;
}

static char *describe_victims(const GPtrArray *processes)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

	if (processes->len == 1)
		return g_strdup("");
	for_each_pointer(const struct process_snapshot, process, processes)
		g_ptr_array_add(names, g_strdup_printf("%s (pid %d)",
						       process->facts.title ?: process->facts.name,
						       process->pid));

	g_autofree char *list = words_list(names, MAX_NAMED_PROCESSES);

	return g_strdup_printf(" It hits %u processes: %s.", processes->len, list);
}

static char *describe_holders(const struct finding *finding, double seconds)
{
	if (seconds < MIN_TOLD_SHARE * finding->lost_seconds)
		return g_strdup("");

	g_autofree char *lost = words_duration(seconds);
	const struct blame *top = (const struct blame *)(void *)finding->blame->data;
	bool is_one = finding->blame->len && 2 * top->seconds > seconds;

	return g_strdup_printf("; %s of it behind a lock's holder that had no CPU%s%s", lost,
			       is_one ? ", in " : "", is_one ? top->frame->function : "");
}

static void describe(struct finding *finding, bool is_limit, const struct sums *sums)
{
	bool is_alone = finding->processes->len == 1;
	g_autofree char *loss = describe_loss(finding);
	g_autofree char *holders = describe_holders(finding, sums->behind_holders);
	g_autofree char *victims = describe_victims(finding->processes);
	g_autofree char *slowed =
		sums->slowed_lock ? g_strdup_printf(" It also lengthens the waits for the %s.",
						    sums->slowed_lock)
				  : g_strdup("");

	finding->summary = g_strdup_printf(
		"%s %s, while %s used %.2f CPUs%s.%s%s", loss,
		is_limit ? "to a cgroup's CPU limit" : "in the run queue behind other processes",
		is_alone ? "the process" : "their processes", sums->cpus, holders, slowed, victims);
	finding->advice = g_strdup(
		is_limit ? "Raise or remove the CPU limit, or run fewer busy threads so that they "
			   "do "
			   "not spend the quota early in each period."
			 : "Move or limit what else is busy on these CPUs, or move this "
			   "process, or raise its CPU weight or request.");
}

static void add_locks(const struct graph *graph, struct finding *finding,
		      const struct process_snapshot *process, struct sums *sums)
{
	for_each_element(const struct lock_snapshot, lock, process->locks) {
		const struct resource *root =
			graph_lock(graph, process, lock->identity.address)->root;
		double part = lock->starved_seconds / lock->wait_seconds;

		if (root && root->id.kind == RESOURCE_GLOBAL_LOCK && root->lock == lock &&
		    part > MIN_TOLD_SHARE)
			sums->slowed_lock = lock->identity.name;
		/* More CPU would end neither of these, so their own findings have that waiting. */
		if (part <= 0 || (root && (finding_severity(root->trouble) == SEVERITY_CRITICAL ||
					   root->id.kind == RESOURCE_GLOBAL_LOCK)))
			continue;
		participants_add_costs(finding->waiters, process, lock->waiters, part);
		participants_add_costs(finding->holders, process, lock->holders, part);
		sums->behind_holders += lock->starved_seconds;
		if (!root && 2 * part > 1 && process == finding->process)
			g_ptr_array_add(finding->locks, (void *)lock);
	}
}

static void add_process(const struct graph *graph, struct finding *finding,
			const struct process_snapshot *process, struct sums *sums)
{
	double own = 0;

	for_each_element(const struct thread_snapshot, thread, process->threads) {
		if (thread->stalled_seconds > 0)
			participants_add(finding->waiters, process, thread->id, NULL,
					 thread->stalled_seconds);
		own += thread->stalled_seconds;
	}
	add_locks(graph, finding, process, sums);
	/* Whoever spent the quota is the cause. */
	if (finding->resource.kind == RESOURCE_CPU_LIMIT && process->running_seconds > 0)
		participants_add_costs(finding->holders, process, process->costs[COSTS_RUNNING],
				       own / process->running_seconds);
	sums->own += own;
	sums->throttled = MAX(sums->throttled, process->facts.throttled_seconds);
	sums->cpus += process->running_seconds;
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	bool is_limit = root->id.kind == RESOURCE_CPU_LIMIT;
	struct finding *finding =
		finding_of(root, (struct subject){"cpu", is_limit ? "CPU limit" : "run queue", 0,
						  root->id.key});
	struct sums sums = {0};

	for_each_pointer(const struct process_snapshot, process, finding->processes)
		add_process(graph, finding, process, &sums);
	sums.cpus /= MAX(finding_watched_seconds(finding), MIN_LOST_SECONDS);
	sum_up(finding, root);
	describe(finding, is_limit, &sums);
	json_object_update_new(finding->evidence,
			       json_pack("{ss sf sf sf si}", "cause",
					 is_limit ? "cpu_limit" : "run_queue", "own_seconds",
					 sums.own, "behind_holder_seconds", sums.behind_holders,
					 "throttled_seconds", sums.throttled, "processes",
					 finding->processes->len));
	if (is_limit)
		add_cpu_limit(finding);
	else
		add_cpu_users(finding);
	return finding;
}

const struct detector cpu_starvation_detector = {FINDING_CPU_STARVATION,
						 KIND_BIT(RESOURCE_RUN_QUEUE) |
							 KIND_BIT(RESOURCE_CPU_LIMIT),
						 {[VIEW_WINDOW] = is_starved},
						 report};
