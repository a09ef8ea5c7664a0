/* Ruby's collector, which runs on whichever thread allocates, takes a real share of the time. */
#include "runtime/ruby/advice/detectors.h"

#include <string.h>

/* A Rails application that is busy all the time spends a tenth to a fifth of it there. */
static const double MIN_COLLECTING_SHARE = 0.25;

/* The advice goes on with the method that most of the collecting began in. */
static const struct {
	const char *name, *because, *advice;
} TRIGGERS[TRIGGER_COUNT] = {
	[TRIGGER_ALLOCATION] = {"allocation", "new objects use up the free slots",
				"Give the heap more free slots with RUBY_GC_HEAP_FREE_SLOTS, so "
				"that collections come less often, or allocate fewer objects in"},
	[TRIGGER_MALLOC] = {"malloc", "large strings and arrays pass the malloc limit",
			    "Raise RUBY_GC_MALLOC_LIMIT and RUBY_GC_MALLOC_LIMIT_MAX, or reuse "
			    "buffers and copy less in"},
	[TRIGGER_EXPLICIT] = {"explicit", "the program asks for them",
			      "Ruby collects by itself when it needs to. Remove the call to "
			      "GC.start or GC.compact in"},
	[TRIGGER_STRESS] = {"stress", "GC.stress is on",
			    "That setting is for debugging, and collects at every allocation. Set "
			    "GC.stress = false; look near"},
	[TRIGGER_FULL_HEAP] = {"full_heap", "minor ones free too few slots",
			       "Objects live just long enough to grow old. Raise "
			       "RUBY_GC_HEAP_FREE_SLOTS, or work in smaller batches in"},
	[TRIGGER_OLD_OBJECTS] =
		{"old_objects", "the old objects keep doubling",
		 "Objects live just long enough to grow old. Raise "
		 "RUBY_GC_HEAP_OLDOBJECT_LIMIT_FACTOR, or work in smaller batches in"},
	[TRIGGER_OLD_MALLOC] = {"old_malloc",
				"large strings and arrays grow old and pass the limit for that",
				"Raise RUBY_GC_OLDMALLOC_LIMIT and RUBY_GC_OLDMALLOC_LIMIT_MAX, or "
				"keep large data for less long in"},
	[TRIGGER_UNPROTECTED] = {"unprotected_objects",
				 "old objects keep many that have no write barrier",
				 "Those mostly come from C extensions. Upgrade the extension, or "
				 "keep fewer of its objects in"},
};

struct main_cause {
	struct gc_cause cause;
	double major_share;
};

static struct main_cause main_cause(const struct heap_facts *heap)
{
	double totals[GENERATION_COUNT] = {0};
	struct gc_cause cause = {0};

	for (enum generation generation = 0; generation < GENERATION_COUNT; generation++)
		for (enum gc_trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++)
			totals[generation] += heap->sums.weights[generation][trigger];
	if (totals[GENERATION_MAJOR] > totals[GENERATION_MINOR])
		cause.generation = GENERATION_MAJOR;

	const double *weights = heap->sums.weights[cause.generation];
	double total = totals[GENERATION_MINOR] + totals[GENERATION_MAJOR];

	for (enum gc_trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++)
		if (weights[trigger] > weights[cause.trigger])
			cause.trigger = trigger;
	return (struct main_cause){cause, total > 0 ? totals[GENERATION_MAJOR] / total : 0};
}

/* Adds the waiting for the GVL that fell while its holder was collecting. */
static void add_waiters(struct finding *finding)
{
	for_each_element(const struct lock_snapshot, gvl, finding->process->locks) {
		double seconds = 0;

		if (gvl->identity.kind != WAIT_GVL)
			continue;
		for_each_element(const struct cost, holder, gvl->holders) {
			const struct frame *culprit = stack_culprit(holder->stack);

			if (culprit && !strcmp(culprit->function, GARBAGE_COLLECTION_FRAME))
				seconds += holder->seconds;
		}
		if (seconds > 0)
			participants_add_costs(finding->waiters, finding->process, gvl->waiters,
					       seconds / gvl->wait_seconds);
	}
}

static char *summarise(const struct finding *finding, double share, struct gc_cause cause)
{
	const struct gc_sums *sums = &finding->process->facts.heap.sums;
	g_autofree char *spent = words_duration(sums->seconds);
	g_autofree char *minor = words_amount((double)sums->runs[GENERATION_MINOR]);
	g_autofree char *major = words_amount((double)sums->runs[GENERATION_MAJOR]);
	g_autofree char *blame = describe_blame(finding);

	return g_strdup_printf("Garbage collection took %s (%.0f%% of the time)%s. Of %s minor and "
			       "%s major runs, the %s ones cost most, and they start because %s.",
			       spent, percent(share), blame, minor, major,
			       generation_name(cause.generation), TRIGGERS[cause.trigger].because);
}

static bool collects_much(const struct graph *graph, const struct resource *resource)
{
	const struct process_snapshot *process = resource->process;
	double seconds = process->facts.heap.sums.seconds;

	(void)graph;
	return seconds >= MIN_COLLECTING_SHARE * process->watched_seconds &&
	       is_real_share(process, seconds, 0);
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct process_snapshot *process = root->process;
	const struct gc_sums *sums = &process->facts.heap.sums;
	struct finding *finding = finding_of(root, (struct subject){"heap", "heap", 0, 0});
	const struct main_cause main = main_cause(&process->facts.heap);
	double share = MIN(sums->seconds / process->watched_seconds, 1),
	       sampled = costs_total(process->costs[COSTS_COLLECTING]);

	(void)graph;
	add_waiters(finding);

	uint64_t runs = sums->runs[GENERATION_MINOR] + sums->runs[GENERATION_MAJOR];
	double behind_holders = 0;

	for_each_element(const struct participant, waiter, finding->waiters)
		behind_holders += waiter->seconds;
	if (sampled > 0)
		participants_add_costs(finding->holders, finding->process,
				       process->costs[COSTS_COLLECTING],
				       (sums->seconds + behind_holders) / sampled);
	sum_up(finding, root);
	finding->lost_seconds += sums->seconds;
	finding->summary = summarise(finding, share, main.cause);
	finding->advice = g_strdup_printf("%s %s.", TRIGGERS[main.cause.trigger].advice,
					  main_allocator(finding));
	json_object_update_new(
		finding->evidence,
		json_pack("{ss ss sf sf sf sI sI sI sf}", "cause",
			  TRIGGERS[main.cause.trigger].name, "generation",
			  generation_name(main.cause.generation), "major_share", main.major_share,
			  "paused_share", share, "collecting_seconds", sums->seconds, "collections",
			  (json_int_t)runs, "minor_collections",
			  (json_int_t)sums->runs[GENERATION_MINOR], "major_collections",
			  (json_int_t)sums->runs[GENERATION_MAJOR], "behind_holder_seconds",
			  behind_holders));
	return finding;
}

const struct detector ruby_gc_pressure_detector = {
	FINDING_GC_PRESSURE, KIND_BIT(RESOURCE_COLLECTOR), {[VIEW_WINDOW] = collects_much}, report};
