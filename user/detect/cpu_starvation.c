/* Threads lose a real share to the run queue or a CPU limit, themselves or behind a holder. */
#include "detect/detection.h"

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
	SHORTAGE_BRIEF_BURSTS,
	SHORTAGE_OTHERS,
	SHORTAGE_UNCLEAR,
};

static bool stalls_mostly(const struct process_snapshot *process, enum stall_cause cause)
{
	double total = 0;

	for (enum stall_cause each = 0; each < STALL_CAUSE_COUNT; each++)
		total += process->stall_seconds[each];
	return 2 * process->stall_seconds[cause] > total;
}

static enum shortage shortage_of(const struct process_snapshot *process)
{
	double use = process->running_seconds / process->watched_seconds;
	unsigned int cpus = process->facts.cpus;

	if (process->facts.throttled_seconds >= MIN_THROTTLED_SHARE * process->watched_seconds)
		return SHORTAGE_LIMIT;
	if (cpus && use >= MIN_OWN_USE * cpus)
		return SHORTAGE_OWN_THREADS;
	if (stalls_mostly(process, STALL_BEHIND_OWN) && use < MAX_BURSTING_USE * MAX(cpus, 1))
		return SHORTAGE_BRIEF_BURSTS;
	return stalls_mostly(process, STALL_BEHIND_OTHERS) ? SHORTAGE_OTHERS : SHORTAGE_UNCLEAR;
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
		bool is_sure = shortage == SHORTAGE_OTHERS;

		cause = g_strdup_printf(
			"in the run queue behind other processes%s, while this one used %.2f CPUs",
			is_sure ? "" : " or bursts of its own threads", used);
		finding->advice = g_strconcat(
			"See what else is busy on these CPUs, as with top. Move it or this "
			"process, or raise this one's CPU weight or request.",
			is_sure ? ""
				: " If they are mostly idle, start or wake fewer threads at once.",
			NULL);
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
	if (!is_real_share(process, own + behind_holders, MIN_CPU_SHARE) ||
	    own + behind_holders < MIN_STALL_PER_SECOND * process->watched_seconds)
		return;

	enum shortage shortage = shortage_of(process);

	/* Threads that wake together queue briefly even for CPUs that are mostly idle. */
	if (shortage == SHORTAGE_BRIEF_BURSTS)
		return;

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
	if ((is_limit || shortage == SHORTAGE_OWN_THREADS) && process->running_seconds > 0)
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
