/* Collections, and other pauses of the whole program, take a real share of a JVM's time. */
#include "analyze/detection.h"

/* G1 sizes the heap so as to pause for up to a tenth of the time, so that much is by design. */
static const double MIN_PAUSED_SHARE = 0.15;
/* One thread that waits for a concurrent collection holds up nobody else. */
static const double MIN_STALLED_SHARE = 0.10;

enum pressure {
	PRESSURE_ALLOCATION,
	PRESSURE_FULL_HEAP,
	PRESSURE_ORDERED,
	PRESSURE_STALLS,
	PRESSURE_OTHER_PAUSES,
};

static const char *const PRESSURE_NAMES[] = {
	[PRESSURE_ALLOCATION] = "allocation",	  [PRESSURE_FULL_HEAP] = "full_heap",
	[PRESSURE_ORDERED] = "explicit",	  [PRESSURE_STALLS] = "allocation_stalls",
	[PRESSURE_OTHER_PAUSES] = "other_pauses",
};

/* The part of the time for which the thread that lost most was held up. */
static double worst_threads_share(const struct process_snapshot *process)
{
	double seconds = 0;

	for_each_element(const struct thread_snapshot, thread, process->threads)
		seconds = MAX(seconds, thread->wait_seconds[WAIT_GC]);
	return process->watched_seconds > 0 ? MIN(seconds / process->watched_seconds, 1) : 0;
}

/* The part of the time for which the whole program stood still. */
static double paused_share(const struct process_snapshot *process)
{
	const struct pause_sums *sums = &process->facts.pauses;

	if (sums->timed_seconds > 0)
		return MIN(sums->paused_seconds / sums->timed_seconds, 1);
	return sums->collections && !process->facts.collector.is_concurrent
		       ? worst_threads_share(process)
		       : 0;
}

/*
 * A pause stops holders too, so whoever waits for a lock meanwhile loses nothing to that lock.
 * Pauses cover their share of each thread's work: what its `gc` waits lack of that fell elsewhere.
 */
double seconds_in_pauses(const struct process_snapshot *process, const struct lock_snapshot *lock)
{
	double share = paused_share(process), seconds = 0;

	for_each_element(const struct cost, waiter, lock->waiters) {
		const struct thread_snapshot *thread = find_thread(process, waiter->thread);

		if (share <= 0 || !thread || thread->wait_seconds[WAIT_LOCK] <= 0)
			continue;

		double unseen =
			share * thread_working_seconds(thread) - thread->wait_seconds[WAIT_GC];

		seconds += waiter->seconds * CLAMP(unseen / thread->wait_seconds[WAIT_LOCK], 0, 1);
	}
	return seconds;
}

static bool has_stalls(const struct process_snapshot *process)
{
	return process->facts.collector.is_concurrent && process->facts.pauses.collections &&
	       worst_threads_share(process) >= MIN_PAUSED_SHARE &&
	       is_real_share(process, process->wait_seconds[WAIT_GC], MIN_STALLED_SHARE);
}

static enum pressure pressure_of(const struct process_snapshot *process)
{
	const struct pause_sums *sums = &process->facts.pauses;

	if (paused_share(process) < MIN_PAUSED_SHARE)
		return PRESSURE_STALLS;
	if (2 * sums->collecting_seconds < sums->paused_seconds)
		return PRESSURE_OTHER_PAUSES;
	if (2 * sums->ordered_seconds > sums->collecting_seconds)
		return PRESSURE_ORDERED;
	if (2 * sums->full_seconds > sums->collecting_seconds)
		return PRESSURE_FULL_HEAP;
	return PRESSURE_ALLOCATION;
}

/* ": 12 collections by G1, in a heap of at most 64 MiB". */
static char *describe_collections(const struct process_facts *facts)
{
	g_autofree char *count = words_count(facts->pauses.collections, "collection");
	GString *text = g_string_new(": ");

	g_string_append(text, facts->pauses.collections ? count : "one long collection");
	if (facts->collector.name)
		g_string_append_printf(text, " by %s", facts->collector.name);
	if (facts->collector.heap_limit_bytes)
		g_string_append_printf(text, ", in a heap of at most %.0f MiB",
				       (double)facts->collector.heap_limit_bytes / (1 << 20));
	return g_string_free(text, false);
}

static char *summarise(const struct finding *finding, enum pressure pressure)
{
	const struct process_snapshot *process = finding->process;
	g_autofree char *loss = describe_loss(finding);
	g_autofree char *blame = describe_blame(finding);
	g_autofree char *collections = describe_collections(&process->facts);

	if (pressure == PRESSURE_STALLS)
		return g_strdup_printf("%s waiting for the collector%s%s.", loss, blame,
				       collections);
	if (pressure == PRESSURE_OTHER_PAUSES)
		return g_strdup_printf("The program stood still for %.0f%% of the time, mostly "
				       "not to collect garbage. %s%s.",
				       percent(paused_share(process)), loss, blame);
	return g_strdup_printf("The program stood still for %.0f%% of the time%s. %s%s.",
			       percent(paused_share(process)), collections, loss, blame);
}

static char *advise(const struct finding *finding, enum pressure pressure)
{
	const char *culprit = main_allocator(finding);

	switch (pressure) {
	case PRESSURE_OTHER_PAUSES:
		return g_strdup_printf(
			"Thread dumps, some profilers, and loops that are slow to stop all pause "
			"every thread. See whether %s or a monitoring tool asks for them; "
			"-Xlog:safepoint (on Java 8, -XX:+PrintSafepointStatistics) names each.",
			culprit);
	case PRESSURE_ORDERED:
		return g_strdup_printf("The collections come from calls to System.gc() in %s. "
				       "Remove those, or start Java with "
				       "-XX:+ExplicitGCInvokesConcurrent.",
				       culprit);
	case PRESSURE_FULL_HEAP:
		return g_strdup("The heap is nearly full, so the collector keeps going through all "
				"of it. Raise -Xmx, or keep less in memory. If that helps only for "
				"a while, take a heap dump and look for a leak.");
	case PRESSURE_STALLS:
		return g_strdup_printf("Memory runs out faster than the collector frees it. Raise "
				       "-Xmx, give it more CPUs, or allocate less in %s.",
				       culprit);
	default:
		return g_strdup_printf("Allocate less in %s, or give the heap more room with -Xmx "
				       "and -Xms, so that collections come less often.",
				       culprit);
	}
}

static void add_evidence(struct finding *finding, enum pressure pressure, double behind_holders)
{
	const struct process_facts *facts = &finding->process->facts;

	json_object_update_new(finding->evidence,
			       json_pack("{ss ss* sf sI sf}", "cause", PRESSURE_NAMES[pressure],
					 "collector", facts->collector.name, "paused_share",
					 paused_share(finding->process), "collections",
					 (json_int_t)facts->pauses.collections,
					 "behind_holder_seconds", behind_holders));
	if (facts->pauses.timed_seconds > 0)
		json_object_update_new(finding->evidence,
				       json_pack("{sf sf}", "paused_seconds",
						 facts->pauses.paused_seconds, "collecting_seconds",
						 facts->pauses.collecting_seconds));
	if (facts->collector.heap_limit_bytes)
		json_object_set_new(finding->evidence, "heap_limit_bytes",
				    json_integer((json_int_t)facts->collector.heap_limit_bytes));
}

void detect_gc_pressure(struct detection *detection)
{
	const struct process_snapshot *process = detection->process;
	double lost = process->wait_seconds[WAIT_GC];
	double asked = costs_total(process->asking_gc), behind_holders = 0;

	/* The collector's own threads count as working, so the threads' loss need only be real. */
	if (!(paused_share(process) >= MIN_PAUSED_SHARE && is_real_share(process, lost, 0)) &&
	    !has_stalls(process))
		return;

	enum pressure pressure = pressure_of(process);
	struct finding *finding = finding_new(
		FINDING_GC_PRESSURE, process,
		(struct subject){"heap", process->facts.collector.name ?: "heap", 0, 0});

	g_ptr_array_add(detection->findings, finding);
	finding_add_costs(finding, finding->waiters, process->in_gc, 1);
	/* A thread runs out of memory about as often as it allocates, so these name the source. */
	if (pressure == PRESSURE_STALLS)
		finding_add_costs(finding, finding->holders, process->in_gc, 1);
	else if (asked > 0)
		finding_add_costs(
			finding, finding->holders, process->asking_gc,
			lost / MAX(asked, paused_share(process) * process->watched_seconds));
	for_each_element(const struct lock_snapshot, lock, process->locks)
		behind_holders += seconds_in_pauses(process, lock);
	finding_total(finding);
	finding->summary = summarise(finding, pressure);
	finding->advice = advise(finding, pressure);
	add_evidence(finding, pressure, behind_holders);
}
