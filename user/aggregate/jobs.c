#include "aggregate/jobs.h"

#include "aggregate/records.h"

/* Reused pids can form a cycle. */
#define MAX_GENERATIONS 64
/* Jobs share the processes that are too young to watch as they do those that are this young. */
static const double YOUNG_SECONDS = 10;

struct job_use {
	double running_seconds;
	double busy_cpus; /* of those that it may run on, at most */
	unsigned int young_processes;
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
	use->young_processes += process->id != job && process->age_seconds < YOUNG_SECONDS;
	if (process->running_seconds > 0 &&
	    g_hash_table_add(sets,
			     NUMBER_KEY(hash_mix(hash_mix(job, facts->cpus), facts->cpu_set))))
		use->busy_cpus += facts->busy_cpus > 0 ? facts->busy_cpus : facts->cpus;
}

/* Its CPUs can have been busy for no longer than the interval, nor than the whole machine was. */
static double own_share(const struct job_use *use, const struct snapshot *snapshot,
			unsigned int young_processes)
{
	double busy_seconds = use->busy_cpus * snapshot->duration_seconds;
	double own_seconds = use->running_seconds + snapshot->unwatched_cpu_seconds *
							    use->young_processes /
							    MAX(young_processes, 1);

	if (snapshot->machine_cpu_seconds > 0 &&
	    (busy_seconds <= 0 || snapshot->machine_cpu_seconds < busy_seconds))
		busy_seconds = snapshot->machine_cpu_seconds;
	return busy_seconds > 0 ? MIN(own_seconds / busy_seconds, 1) : 0;
}

void split_cpu_waits(const struct interval *interval)
{
	g_autoptr(GHashTable) uses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) sets = g_hash_table_new(NULL, NULL);
	unsigned int young_processes = 0;

	find_jobs(interval);
	for_each_element(const struct update, update, interval->updates)
		if (update->totals)
			add_use(uses, sets, update->process_state->job, update->process);
	for_each_value(const struct job_use, use, uses)
		young_processes += use->young_processes;
	for_each_element(const struct update, update, interval->updates) {
		if (!update->totals)
			continue;

		double seconds = starved_seconds(update->process);
		double share =
			own_share(g_hash_table_lookup(uses, NUMBER_KEY(update->process_state->job)),
				  interval->snapshot, young_processes);

		update->totals->cpu_split =
			(struct cpu_split){seconds * share, seconds * (1 - share)};
	}
}

struct cpu_split cpu_split_of(const struct update *update)
{
	return update->totals ? update->totals->cpu_split : (struct cpu_split){0};
}

void set_cpu_split(const struct update *update, struct cpu_split split)
{
	update->totals->cpu_split = split;
}

uint32_t job_of_update(const struct update *update)
{
	return update->process_state->job;
}

const GArray *cpu_users_of(const struct update *update)
{
	return update->totals ? update->totals->cpu_users : NULL;
}

void add_cpu_user(const struct update *update, const struct cpu_user *user)
{
	cpu_users_add(&update->totals->cpu_users, user);
}
