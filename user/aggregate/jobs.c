#include "aggregate/jobs.h"

#include "aggregate/records.h"

/* Reused pids can form a cycle. */
#define MAX_GENERATIONS 64
/* A job with a descendant this young is taken to have started the processes that are younger. */
static const double YOUNG_SECONDS = 10;

struct job_use {
	double running_seconds;
	unsigned int cpus; /* that it may run on, at most */
	bool starts_processes;
};

/* One whose cgroup is not known is taken to have its parent's. */
static uint32_t job_of(const struct process_snapshot *process, GHashTable *by_pid)
{
	uint64_t cgroup = process->facts.cgroup;

	for (int i = 0; i < MAX_GENERATIONS; i++) {
		const struct process_snapshot *parent =
			g_hash_table_lookup(by_pid, NUMBER_KEY(process->parent_pid));

		if (!parent || (cgroup && parent->facts.cgroup && parent->facts.cgroup != cgroup))
			break;
		cgroup = cgroup ?: parent->facts.cgroup;
		process = parent;
	}
	return process->id;
}

static void find_jobs(const struct interval *interval)
{
	g_autoptr(GHashTable) by_pid = g_hash_table_new(NULL, NULL);

	for_each_element(const struct update, update, interval->updates)
		g_hash_table_insert(by_pid, NUMBER_KEY(update->process->pid),
				    (void *)update->process);
	for_each_element(const struct update, update, interval->updates) {
		const struct process_snapshot *process = update->process;
		uint32_t job = update->totals ? job_of(process, by_pid) : 0;

		/* One that has exited keeps its job, though its parent may be gone first. */
		if (job && (!process->exited || job != process->id || !update->process_state->job))
			update->process_state->job = job;
	}
}

/* Workers that are each pinned to their own CPUs add up. Those that share theirs count once. */
static void add_use(GHashTable *uses, GHashTable *sets, uint32_t job,
		    const struct process_snapshot *process)
{
	struct job_use *use = g_hash_table_lookup(uses, NUMBER_KEY(job));
	const struct process_facts *facts = &process->facts;

	if (!use) {
		use = g_new0(struct job_use, 1);
		g_hash_table_insert(uses, NUMBER_KEY(job), use);
	}
	use->running_seconds += process->running_seconds;
	use->starts_processes |= process->id != job && process->age_seconds < YOUNG_SECONDS;
	if (process->running_seconds > 0 &&
	    g_hash_table_add(sets,
			     NUMBER_KEY(hash_mix(hash_mix(job, facts->cpus), facts->cpu_set))))
		use->cpus += facts->cpus;
}

/* Its CPUs can have been busy for no longer than the interval, nor than the whole machine was. */
static double own_share(const struct job_use *use, const struct snapshot *snapshot)
{
	double busy_seconds = use->cpus * snapshot->duration_seconds;
	double own_seconds = use->running_seconds +
			     (use->starts_processes ? snapshot->unwatched_cpu_seconds : 0);

	if (snapshot->machine_cpu_seconds > 0 &&
	    (!use->cpus || snapshot->machine_cpu_seconds < busy_seconds))
		busy_seconds = snapshot->machine_cpu_seconds;
	return busy_seconds > 0 ? MIN(own_seconds / busy_seconds, 1) : 0;
}

void split_cpu_waits(const struct interval *interval)
{
	g_autoptr(GHashTable) uses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) sets = g_hash_table_new(NULL, NULL);

	find_jobs(interval);
	for_each_element(const struct update, update, interval->updates)
		if (update->totals)
			add_use(uses, sets, update->process_state->job, update->process);
	for_each_element(const struct update, update, interval->updates) {
		if (!update->totals)
			continue;

		double seconds = starved_seconds(update->process);
		double share =
			own_share(g_hash_table_lookup(uses, NUMBER_KEY(update->process_state->job)),
				  interval->snapshot);

		update->totals->cpu_split =
			(struct cpu_split){seconds * share, seconds * (1 - share)};
	}
}
