/* Whose work a thread queued behind: its own job's, or somebody else's. */
#include "aggregate/jobs.h"
#include "state_builder.h"

#define CPUS 2

struct member {
	pid_t parent;
	double running_seconds;
	uint64_t cgroup;
	double age_seconds;
	uint64_t pinned_to; /* a CPU from 1, or 0 for all */
	double busy_cpus;
};

static struct process_state *one_second_of(pid_t pid, const struct member *member)
{
	const struct process_start start = {(uint32_t)pid, pid, member->parent,
					    seconds_from_ns(START) - member->age_seconds, START};
	struct process_state *state = scoped(process_state_new(&start), process_state_unref);
	struct resolved_events *resolved = scoped(resolved_events_new(), resolved_events_unref);
	struct raw_thread_state thread =
		raw_state_of(1, START + SECOND, (uint64_t)(member->running_seconds * SECOND));

	thread.times.preempted_ns = thread.times.stalled_ns = SECOND;
	resolved->facts.cpus = member->pinned_to ? 1 : CPUS;
	resolved->facts.cpu_set = member->pinned_to;
	resolved->facts.busy_cpus = member->busy_cpus;
	resolved->facts.cgroup = member->cgroup;
	process_state_apply_raw(state, THREAD_SEEN, &thread);
	process_state_apply(state, &(struct process_event){PROCESS_RESOLVED, .resolved = resolved});
	return state;
}

/* Of the last of three processes, whose pids are 1 to 3. */
static double own_share(const struct member members[3], double machine, double unwatched)
{
	struct interval *interval = scoped(interval_new(), interval_free);

	for (pid_t pid = 1; pid <= 3; pid++)
		interval_add(interval, one_second_of(pid, &members[pid - 1]), false, false);
	interval->snapshot->duration_seconds = 1;
	interval->snapshot->machine_cpu_seconds = machine;
	interval->snapshot->unwatched_cpu_seconds = unwatched;
	split_cpu_waits(interval);

	const struct update *last = &g_array_index(interval->updates, struct update, 2);
	const struct process_snapshot *process =
		scoped(process_state_snapshot(last->process_state, last->totals, false),
		       process_snapshot_free);

	assert_near(process->cpu_split.behind_own_job + process->cpu_split.behind_others, 1);
	return process->cpu_split.behind_own_job;
}

TEST(a_job_is_a_family_in_one_cgroup)
{
	const struct member build[] = {
		{0, 0, 7, 99, 0, 0}, {1, 1.5, 7, 99, 0, 0}, {1, 0.5, 0, 99, 0, 0}};
	const struct member services[] = {
		{0, 0, 7, 99, 0, 0}, {1, 1.5, 8, 99, 0, 0}, {1, 0.5, 9, 99, 0, 0}};
	const struct member strangers[] = {
		{0, 0, 7, 99, 0, 0}, {0, 1.5, 7, 99, 0, 0}, {0, 0.5, 7, 99, 0, 0}};

	assert_near(own_share(build, CPUS, 0), 1);
	assert_near(own_share(services, CPUS, 0), 0.25);
	assert_near(own_share(strangers, CPUS, 0), 0.25);
}

TEST(nobody_else_had_the_cpus_of_a_machine_that_was_otherwise_idle)
{
	const struct member bursts[] = {
		{0, 0, 7, 99, 0, 0}, {1, 0, 7, 99, 0, 0}, {1, 0.6, 7, 99, 0, 0}};

	assert_near(own_share(bursts, 0.6, 0), 1);
	assert_near(own_share(bursts, CPUS, 0), 0.3);
	assert_near(own_share(bursts, 0, 0), 0.3);
}

TEST(pinned_workers_count_each_cpu_once)
{
	const struct member together[] = {
		{0, 0, 7, 99, 0, 0}, {1, 0.5, 7, 99, 1, 0}, {1, 0.5, 7, 99, 1, 0}};
	const struct member apart[] = {
		{0, 0, 7, 99, 0, 0}, {1, 0.5, 7, 99, 1, 0}, {1, 0.5, 7, 99, 2, 0}};

	assert_near(own_share(together, CPUS, 0), 1);
	assert_near(own_share(apart, CPUS, 0), 0.5);
}

TEST(work_on_other_cpus_starves_no_pinned_job)
{
	const struct member alone[] = {
		{0, 0, 7, 99, 0, 0}, {0, 1, 7, 99, 2, 1}, {0, 0.5, 7, 99, 1, 0.5}};
	const struct member crowded[] = {
		{0, 0, 7, 99, 0, 0}, {0, 0.5, 7, 99, 1, 1}, {0, 0.5, 7, 99, 1, 1}};

	assert_near(own_share(alone, 1.5, 0), 1);
	assert_near(own_share(crowded, 1.5, 0), 0.5);
}

TEST(processes_too_young_to_be_watched_belong_to_a_job_that_starts_some)
{
	const struct member build[] = {
		{0, 0, 7, 99, 0, 0}, {1, 0.25, 7, 1, 0, 0}, {1, 0.25, 7, 99, 0, 0}};
	const struct member server[] = {
		{0, 0, 7, 99, 0, 0}, {1, 0.25, 7, 99, 0, 0}, {1, 0.25, 7, 99, 0, 0}};

	assert_near(own_share(build, CPUS, 1.5), 1);
	assert_near(own_share(server, CPUS, 1.5), 0.25);
}
