/* Threads lose a real share to the run queue or a CPU limit, themselves or behind a holder. */
#include "analyze/detection.h"

/* Some queueing is normal on any shared machine, so this is higher than for a lock. */
static const double MIN_CPU_SHARE = 0.30;
static const double MIN_STALL_PER_SECOND = 0.25;
/* A limit that throttles for this part of the time is the cause, whatever else runs. */
static const double MIN_THROTTLED_SHARE = 0.10;
/* A process that uses this part of the CPUs it may run on is crowding itself. */
static const double MIN_OWN_USE = 0.75;
/* One that uses more of them than this is short of CPUs for longer than a moment. */
static const double MAX_BURSTING_USE = 0.5;

enum shortage {
	SHORTAGE_LIMIT,
	SHORTAGE_OWN_THREADS,
	SHORTAGE_OTHERS,
};

static enum shortage shortage_of(const struct process_snapshot *process)
{
	if (process->facts.throttled_seconds >= MIN_THROTTLED_SHARE * process->watched_seconds)
		return SHORTAGE_LIMIT;
	if (process->facts.cpus && process->running_seconds >= MIN_OWN_USE * process->facts.cpus *
								       process->watched_seconds)
		return SHORTAGE_OWN_THREADS;
	return SHORTAGE_OTHERS;
}

/* Threads that wake together queue briefly even for CPUs that are mostly idle. */
static double excused_seconds(const struct process_snapshot *process)
{
	double allowed_seconds = MAX(process->facts.cpus, 1) * process->watched_seconds;

	if (shortage_of(process) == SHORTAGE_LIMIT ||
	    process->running_seconds >= MAX_BURSTING_USE * allowed_seconds)
		return 0;
	return process->burst_seconds;
}

static void describe(struct finding *finding, enum shortage shortage, double behind_holders)
{
	const struct process_snapshot *process = finding->process;
	double used = process->running_seconds / process->watched_seconds;
	g_autofree char *loss = describe_loss(finding);
	g_autofree char *cpus = words_count(process->facts.cpus, "CPU");
	g_autofree char *behind = words_duration(behind_holders);
	g_autofree char *cause = NULL;

	if (shortage == SHORTAGE_LIMIT) {
		cause = g_strdup_printf("to a cgroup's CPU limit, while the process used %.2f CPUs",
					used);
		finding->advice =
			g_strdup("Raise or remove the CPU limit, or run fewer busy threads "
				 "so that they do not spend the quota early in each period.");
	} else if (shortage == SHORTAGE_OWN_THREADS) {
		cause = g_strdup_printf(
			"in the run queue, as the process has more busy threads than "
			"the %s that they may use",
			cpus);
		finding->advice = g_strdup("Give the process more CPUs, widen its affinity, or run "
					   "fewer busy threads.");
	} else {
		/* Its average use cannot rule out that many of its threads wake at once. */
		cause = g_strdup_printf(
			"in the run queue behind other processes or bursts of its own threads, "
			"while this one used %.2f CPUs",
			used);
		finding->advice =
			g_strdup("See what else is busy on these CPUs, as with top. Move it "
				 "or this process, or raise this one's CPU weight or request. "
				 "If they are mostly idle, start or wake fewer threads at once.");
	}
	if (behind_holders >= MIN_THROTTLED_SHARE * finding->lost_seconds)
		finding->summary =
			g_strdup_printf("%s %s; %s of it behind a lock's holder that had no CPU.",
					loss, cause, behind);
	else
		finding->summary = g_strdup_printf("%s %s.", loss, cause);
}

static void add_starved_locks(struct detection *detection, struct finding *finding)
{
	for_each_element(const struct lock_snapshot, lock, detection->process->locks) {
		double part = lock->starved_seconds / lock->wait_seconds;

		if (part <= 0 || is_explained(detection, lock->identity.address))
			continue;
		finding_add_costs(finding, finding->waiters, lock->waiters, part);
		finding_add_costs(finding, finding->holders, lock->holders, part);
		if (2 * part > 1)
			mark_explained(detection, finding, lock->identity.address);
	}
}

void detect_cpu_starvation(struct detection *detection)
{
	const struct process_snapshot *process = detection->process;
	double own = 0, behind_holders = 0;

	for_each_element(const struct thread_snapshot, thread, process->threads)
		own += thread->stalled_seconds;
	for_each_element(const struct lock_snapshot, lock, process->locks)
		behind_holders +=
			is_explained(detection, lock->identity.address) ? 0 : lock->starved_seconds;

	double lost = own + behind_holders - excused_seconds(process);

	if (!is_real_share(process, lost, MIN_CPU_SHARE) ||
	    lost < MIN_STALL_PER_SECOND * process->watched_seconds)
		return;

	enum shortage shortage = shortage_of(process);
	bool is_limit = shortage == SHORTAGE_LIMIT;
	struct finding *finding =
		finding_new(FINDING_CPU_STARVATION, process,
			    (struct subject){"cpu", is_limit ? "CPU limit" : "run queue", 0, 0});

	g_ptr_array_add(detection->findings, finding);
	for_each_element(const struct thread_snapshot, thread, process->threads)
		if (thread->stalled_seconds > 0)
			finding_add(finding, finding->waiters, thread->id, NULL,
				    thread->stalled_seconds);
	add_starved_locks(detection, finding);
	/* Whoever used the CPU is the cause, if that was this process. */
	if (shortage != SHORTAGE_OTHERS && process->running_seconds > 0)
		finding_add_costs(finding, finding->holders, process->running,
				  own / process->running_seconds);
	finding_total(finding);
	describe(finding, shortage, behind_holders);
	json_object_update_new(finding->evidence,
			       json_pack("{ss sf sf sf}", "cause",
					 is_limit ? "cpu_limit" : "run_queue", "own_seconds", own,
					 "behind_holder_seconds", behind_holders,
					 "throttled_seconds", process->facts.throttled_seconds));
}
