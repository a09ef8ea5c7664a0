#include "scene.h"

static void add_gc_wait(struct scene *scene, thread_id thread, const char *stack, double seconds)
{
	scene_wait(scene, thread, WAIT_GC, seconds);
	costs_add(scene->process->costs[COSTS_PAUSED], thread, stack_of(stack), seconds);
}

/* Two busy threads, the first of which asks for every collection. */
static struct scene *paused(double seconds, double of_seconds)
{
	struct scene *scene = scene_in("jvm", 3, of_seconds);
	struct process_facts *facts = &scene->process->facts;

	facts->collector = (struct collector){"G1", .heap_limit_bytes = 64 << 20};
	facts->pauses = (struct pause_sums){of_seconds, seconds, seconds, .collections = 12};
	add_gc_wait(scene, 1, "Report.build@Report.java:7", seconds);
	add_gc_wait(scene, 2, "Cart.total@Cart.java:3", seconds);
	costs_add(scene->process->costs[COSTS_ASKING_PAUSE], 1,
		  stack_of("Report.build@Report.java:7"), seconds);
	scene_run(scene, 1, of_seconds - seconds);
	scene_run(scene, 2, of_seconds - seconds);
	return scene;
}

static const struct finding *assert_cause(struct scene *scene, const char *cause)
{
	assert_findings(scene, "gc_pressure");
	assert_text(evidence_text(scene_finding(scene, 0), "cause"), cause);
	return scene_finding(scene, 0);
}

TEST(the_share_and_the_floor_must_both_be_reached)
{
	assert_findings(paused(1.6, 10), "gc_pressure");
	assert_findings(paused(1.4, 10), "");
	assert_findings(paused(0.26, 1), "gc_pressure");
	assert_findings(paused(0.24, 1), "");
}

TEST(it_names_the_collector_the_heap_and_who_allocates)
{
	const struct finding *finding = assert_cause(paused(4, 10), "allocation");

	assert_text(finding->summary,
		    "The program stood still for 40% of the time: 12 collections by G1, in a heap "
		    "of at most 64 MiB. 2 threads lost 8.0 s (40% of the working time), 100% of it "
		    "behind Report.build.");
	assert_contains(finding->advice, "Allocate less in Report.build");
	assert_text(names_of(finding->waiters), "t1 t2");
	assert_text(names_of(finding->holders), "t1");
}

TEST(busy_collector_threads_do_not_hide_it)
{
	struct scene *scene = paused(4, 10);

	scene_run(scene, 3, 32 * 4);
	assert_findings(scene, "gc_pressure");
}

TEST(the_advice_follows_the_cause)
{
	struct scene *scene = paused(4, 10);
	struct pause_sums *sums = &scene->process->facts.pauses;

	sums->full_seconds = 3;
	assert_contains(assert_cause(scene, "full_heap")->advice, "nearly full");
	sums->ordered_seconds = 3;
	assert_contains(assert_cause(scene, "explicit")->advice, "System.gc() in Report.build");
	sums->collecting_seconds = 1;
	assert_lacks(assert_cause(scene, "other_pauses")->advice, "-Xmx");
}

TEST(a_thread_is_blamed_only_for_the_pauses_that_it_asked_for)
{
	struct scene *scene = paused(4, 10);

	g_array_index(scene->process->costs[COSTS_ASKING_PAUSE], struct cost, 0).seconds = 0.4;
	assert_contains(assert_cause(scene, "allocation")->summary, "10% of it behind");
	assert_lacks(scene_finding(scene, 0)->advice, "Report.build");
}

TEST(the_runtimes_own_clock_overrules_the_waits)
{
	struct scene *scene = paused(4, 10);

	scene->process->facts.pauses.paused_seconds = 0.1;
	assert_findings(scene, "");
}

TEST(without_that_clock_the_waits_decide_if_there_were_collections)
{
	struct scene *scene = paused(4, 10);

	scene->process->facts.pauses = (struct pause_sums){.collections = 12};
	assert_contains(assert_cause(scene, "allocation")->summary, "40% of the time");
	scene->process->facts.pauses.collections = 0;
	assert_findings(scene, "");
}

TEST(stalls_count_under_a_concurrent_collector_if_they_hold_up_the_work)
{
	struct scene *scene = paused(4, 10);

	scene->process->facts.pauses.paused_seconds = 0.01;
	scene->process->facts.collector.is_concurrent = true;
	assert_text(names_of(assert_cause(scene, "allocation_stalls")->holders), "t1 t2");
	scene_run(scene, 3, 100);
	assert_findings(scene, "");
}

TEST(waiting_for_a_lock_through_a_pause_is_not_contention)
{
	struct scene *scene = paused(4, 10);

	scene_run(scene, 3, 5.5);
	scene_contend(scene, 3, LOCK_A, 1, "Report.build", 4.5);
	assert_findings(scene, "gc_pressure");
}

TEST(a_lock_that_is_contended_between_the_pauses_too_is_reported)
{
	struct scene *scene = paused(4, 10);

	scene_contend(scene, 3, LOCK_A, 1, "Report.build", 10);
	assert_findings(scene, "lock_contention gc_pressure");
}

TEST(one_long_pause_makes_no_long_wait)
{
	struct scene *scene = paused(1.5, 20);

	scene_contend(scene, 3, LOCK_A, 1, "Report.build", 1.6);
	scene_lock(scene, LOCK_A)->longest_ended_seconds = 1.6;
	assert_findings(scene, "long_wait");
	scene->process->longest_pause_seconds = 1.5;
	assert_findings(scene, "");
}

static struct scene *ruby_collecting(double seconds)
{
	struct scene *scene = scene_in("ruby", 1, 10);
	struct gc_sums *sums = &scene->process->facts.heap.sums;

	*sums = (struct gc_sums){{900, 12}, .seconds = seconds};
	sums->weights[GENERATION_MINOR][TRIGGER_ALLOCATION] = 4;
	sums->weights[GENERATION_MAJOR][TRIGGER_OLD_MALLOC] = 3.5;
	sums->weights[GENERATION_MAJOR][TRIGGER_OLD_OBJECTS] = 2.5;
	costs_add(scene->process->costs[COSTS_COLLECTING], 1, stack_of("Export#run@export.rb:7"),
		  1);
	scene_run(scene, 1, 10);
	return scene;
}

TEST(rubys_cause_is_the_costliest_trigger_of_the_costliest_generation)
{
	const struct finding *finding = assert_cause(ruby_collecting(2.6), "old_malloc");

	assert_contains(finding->summary,
			"Of 900 minor and 12 major runs, the major ones cost most");
	assert_contains(finding->advice, "Export#run");
	assert_findings(ruby_collecting(2.4), "");
}
