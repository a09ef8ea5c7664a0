/* Collections, and other pauses of the whole program, take a real share of a JVM's time. */
#include "runtime/jvm/advice/detectors.h"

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

static bool has_stalls(const struct process_snapshot *process)
{
	return process->facts.collector.is_concurrent && process->facts.pauses.collections &&
	       worst_threads_paused_share(process) >= MIN_PAUSED_SHARE &&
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

/* The collector's own threads count as working, so the threads' loss need only be real. */
static bool pauses_much(const struct graph *graph, const struct resource *resource)
{
	const struct process_snapshot *process = resource->process;

	(void)graph;
	return (paused_share(process) >= MIN_PAUSED_SHARE &&
		is_real_share(process, process->wait_seconds[WAIT_GC], 0)) ||
	       has_stalls(process);
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct process_snapshot *process = root->process;
	double lost = process->wait_seconds[WAIT_GC];
	double asked = costs_total(process->costs[COSTS_ASKING_PAUSE]), behind_holders = 0;
	enum pressure pressure = pressure_of(process);
	struct finding *finding = finding_of(
		root, (struct subject){"heap", process->facts.collector.name ?: "heap", 0, 0});

	(void)graph;
	participants_add_costs(finding->waiters, finding->process, process->costs[COSTS_PAUSED], 1);
	/* A thread runs out of memory about as often as it allocates, so these name the source. */
	if (pressure == PRESSURE_STALLS)
		participants_add_costs(finding->holders, finding->process,
				       process->costs[COSTS_PAUSED], 1);
	else if (asked > 0)
		participants_add_costs(
			finding->holders, finding->process, process->costs[COSTS_ASKING_PAUSE],
			lost / MAX(asked, paused_share(process) * process->watched_seconds));
	for_each_element(const struct lock_snapshot, lock, process->locks)
		behind_holders += seconds_in_pauses(process, lock);
	sum_up(finding, root);
	finding->summary = summarise(finding, pressure);
	finding->advice = advise(finding, pressure);
	add_evidence(finding, pressure, behind_holders);
	return finding;
}

const struct detector jvm_gc_pressure_detector = {
	FINDING_GC_PRESSURE, KIND_BIT(RESOURCE_COLLECTOR), {[VIEW_WINDOW] = pauses_much}, report};
