/* From the kernel's events and hardware samples to findings, on this program's own variables. */
#include "cacheline/search.h"

#include "own_space.h"
#include "scene.h"
#include "state_builder.h"

#define MEGAHERTZ_CHANGES 16
#define PROBED_NS 2000

static _Alignas(64) struct {
	long hits;
	struct {
		int count, limit;
	} shards[4];
} counter;

struct fight {
	struct runtime_context context;
	struct line_search *search;
	struct state_builder *builder;
	GArray *events, *samples;
	const char *stacks[2]; /* of each thread; NULL for the usual */
};

static struct fight *fight_new(void)
{
	struct fight *fight = scoped(g_new0(struct fight, 1), g_free);

	fight->context =
		(struct runtime_context){.process = own_process(), .space = own_address_space()};
	fight->search = scoped(line_search_new(&fight->context), line_search_free);
	fight->builder = builder_new();
	fight->events = scoped(array_new(sizeof(struct line_event), NULL), g_array_unref);
	fight->samples = scoped(array_new(sizeof(struct memory_sample), NULL), g_array_unref);
	return fight;
}

/* Ticks of 10 ms at an access to `used`, during which `changed` did so `changes` times. */
static void add_ticks(struct fight *fight, int count, thread_id thread, const void *used,
		      bool writes, const void *changed, unsigned int changes)
{
	struct line_event event = {
		.news = LINE_TICK,
		.who = {.serial = thread, .tid = TID_BASE + thread},
		.changes = changes,
		.probed_ns = changes > 1 ? PROBED_NS : 8000,
		.tick_ns = 10 * MS,
		.address = (uintptr_t)used,
		.operand = {.base = NO_REGISTER, .size = 4, .writes = writes, .is_near = true},
		.regs.value[USER_PC] = (uintptr_t)fight_new,
	};

	((uint8_t *)event.changed_bits)[(uintptr_t)changed % LINE_BYTES] = changes > 0;
	while (count--)
		g_array_append_val(fight->events, event);
}

static void add_samples(struct fight *fight, int count, thread_id thread, const void *address,
			bool is_store)
{
	while (count--)
		*(struct memory_sample *)array_add(fight->samples) = (struct memory_sample){
			0,	 (pid_t)(TID_BASE + thread), (uintptr_t)address, 2003, !is_store,
			is_store};
}

static struct stack *stack_for(void *context, const struct line_event *event, remote_addr pc,
			       remote_addr type)
{
	const char *chosen = ((struct fight *)context)->stacks[event->who.serial - 1];

	(void)pc, (void)type;
	return stack_ref(stack_of(chosen ?: event->operand.writes ? "count@a.c:1" : "check@a.c:2"));
}

/* Two threads have run for all of `seconds`. */
static struct scene *conclude(struct fight *fight, uint64_t seconds)
{
	const struct line_input input = {fight->events, fight->samples, 0.1, .stack_of = stack_for,
					 .context = fight};
	struct scene *scene = scene_new(2, (double)seconds);

	for (thread_id thread = 1; thread <= 2; thread++) {
		const struct raw_thread_state raw_states[] = {
			raw_state_of(thread, START, 0),
			raw_state_of(thread, START + seconds * SECOND, seconds * SECOND)};

		process_state_apply_raw(fight->builder->process_state, THREAD_SEEN, &raw_states[0]);
		process_state_apply_raw(fight->builder->process_state, THREAD_SEEN, &raw_states[1]);
		scene_run(scene, thread, (double)seconds);
	}
	line_search_run(fight->search, &input, fight->builder->resolved);
	builder_sweep(fight->builder, seconds * SECOND);
	g_array_unref(scene->process->lines);
	scene->process->lines = g_array_ref(builder_snapshot(fight->builder)->lines);
	return scene;
}

static struct scene *true_sharing(int ticks, uint64_t seconds)
{
	struct fight *fight = fight_new();

	add_ticks(fight, ticks, 1, &counter.hits, true, &counter.hits, MEGAHERTZ_CHANGES);
	return conclude(fight, seconds);
}

TEST(the_share_and_the_floor_must_both_be_reached)
{
	assert_findings(true_sharing(81, 10), "cache_line_contention");
	assert_findings(true_sharing(79, 10), "");
	assert_findings(true_sharing(13, 1), "cache_line_contention");
	assert_findings(true_sharing(11, 1), "");
}

TEST(other_bytes_are_false_sharing_and_are_named_from_debug_information)
{
	struct fight *fight = fight_new();

	add_ticks(fight, 50, 1, &counter.hits, true, &counter.shards[2].limit, MEGAHERTZ_CHANGES);
	add_ticks(fight, 30, 2, &counter.shards[2].limit, true, &counter.hits, MEGAHERTZ_CHANGES);

	struct scene *scene = conclude(fight, 1);

	assert_findings(scene, "cache_line_contention");

	const struct finding *finding = scene_finding(scene, 0);

	assert_text(
		finding->summary,
		"2 threads spent 800 ms (40% of the CPU time) in count on false sharing: one cache "
		"line holds counter.hits (offset 0) and counter.shards[2].limit (offset 28).");
	assert_text(finding->subject.name, "counter");
	assert_text(evidence_text(finding, "source"), "software");
	assert_text(names_of(finding->holders), "t1 t2");
}

TEST(bytes_that_no_sampled_code_writes_get_a_watchpoint)
{
	struct fight *fight = fight_new();

	add_ticks(fight, 50, 2, &counter.hits, false, &counter.shards[2].limit, MEGAHERTZ_CHANGES);

	struct scene *scene = conclude(fight, 1);

	assert_int_equal(line_search_requests(fight->search)->watch.words[0],
			 (uintptr_t)&counter.shards[2]);
	assert_int_equal(line_search_requests(fight->search)->watch.words[1], 0);
	assert_findings(scene, "cache_line_contention");
	assert_non_null(scene_finding(scene, 0)->holder_unknown);
}

TEST(a_poll_of_a_line_that_is_seldom_written_costs_only_its_transfers)
{
	struct fight *fight = fight_new();

	add_ticks(fight, 100, 2, &counter.hits, false, &counter.hits, 1);

	struct scene *scene = conclude(fight, 1);

	assert_near(g_array_index(scene->process->lines, struct line_snapshot, 0).seconds,
		    250.0 / 8000);
	assert_findings(scene, "");
}

TEST(a_contended_lock_explains_its_own_line_only)
{
	struct scene *own = true_sharing(500, 10), *other = true_sharing(500, 10);

	scene_contend(own, 2, (uintptr_t)&counter, 1, "hold", 8);
	scene_contend(other, 2, LOCK_A, 1, "hold", 8);
	assert_findings(own, "lock_contention");
	assert_findings(other, "lock_contention cache_line_contention");
}

TEST(hardware_samples_confirm_a_line_whose_bytes_never_change)
{
	struct fight *fight = fight_new();

	add_samples(fight, 200, 2, &counter.hits, false);
	add_samples(fight, 3, 1, &counter.shards[0].count, true);
	add_ticks(fight, 50, 2, &counter.hits, false, NULL, 0);

	struct scene *scene = conclude(fight, 1);

	assert_int_equal(
		g_array_index(line_search_requests(fight->search)->known_lines, remote_addr, 0),
		(uintptr_t)&counter);
	assert_findings(scene, "cache_line_contention");
	assert_text(evidence_text(scene_finding(scene, 0), "source"), "pmu");
	assert_text(evidence_text(scene_finding(scene, 0), "sharing"), "false");
	assert_contains(scene_finding(scene, 0)->summary, "counter.shards[0].count (offset 8)");
}

TEST(a_few_hardware_samples_confirm_nothing)
{
	struct fight *fight = fight_new();

	add_samples(fight, 9, 2, &counter.hits, false);
	add_samples(fight, 500, 1, &counter.shards[0].count, true);
	add_ticks(fight, 50, 2, &counter.hits, false, NULL, 0);
	assert_findings(conclude(fight, 1), "");
	assert_int_equal(line_search_requests(fight->search)->known_lines->len, 0);
}

TEST(counters_that_every_thread_writes_are_true_sharing_though_one_probe_sees_few)
{
	struct fight *fight = fight_new();

	for (int i = 0; i < 40; i++)
		add_ticks(fight, 1, 1, &counter.shards[i % 4].count, true,
			  &counter.shards[(i + (i % 10 != 3)) % 4].count, MEGAHERTZ_CHANGES);

	struct scene *scene = conclude(fight, 1);

	assert_findings(scene, "cache_line_contention");
	assert_text(evidence_text(scene_finding(scene, 0), "sharing"), "true");
}

TEST(a_task_that_moves_between_threads_still_shares_falsely)
{
	struct fight *fight = fight_new();

	add_ticks(fight, 20, 1, &counter.hits, true, &counter.shards[0].count, MEGAHERTZ_CHANGES);
	add_ticks(fight, 60, 1, &counter.shards[0].count, true, &counter.hits, MEGAHERTZ_CHANGES);

	struct scene *scene = conclude(fight, 1);

	assert_findings(scene, "cache_line_contention");
	assert_text(evidence_text(scene_finding(scene, 0), "sharing"), "false");
}

static struct scene *fought_in(const char *stack, const char *other_stack)
{

	struct fight *fight = fight_new();
	long *heap = scoped(g_malloc(2 * LINE_BYTES), g_free);

	fight->stacks[0] = stack;
	fight->stacks[1] = other_stack;
	add_ticks(fight, 50, 1, heap, true, heap, MEGAHERTZ_CHANGES);
	add_ticks(fight, other_stack ? 40 : 0, 2, heap + 8, true, heap + 8, MEGAHERTZ_CHANGES);
	return conclude(fight, 1);
}

TEST(one_helper_may_serve_unrelated_lines)
{
	assert_findings(fought_in("bump@a.c:1 < serve@a.c:5", "bump@a.c:1 < log@a.c:9"),
			"cache_line_contention cache_line_contention");
	assert_findings(fought_in("bump@a.c:1 < serve@a.c:5", "bump@a.c:1 < serve@a.c:5"),
			"cache_line_contention");
}

TEST(gos_runtime_is_not_the_programs)
{
	assert_findings(fought_in("runtime.lock2 < runtime.chansend < main.produce", NULL), "");
}

TEST(state_that_a_library_hides_gets_its_own_advice)
{
	const char *const cases[][2] = {
		{"~pthread_mutex_lock < push@a.c:1", "a lock's"},
		{"~std::_Sp_counted_base<2>::_M_release < serve@a.cc:1", "reference count"},
		{"~java.util.Random.next < Dice.roll@Dice.java:1", "seed of a Random"},
		{"roll@a.c:1", "a copy for each thread"}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct scene *scene = fought_in(cases[i][0], NULL);

		scene->process->facts.runtime = strstr(cases[i][0], ".java") ? "jvm" : "native";
		assert_findings(scene, "cache_line_contention");
		assert_contains(scene_finding(scene, 0)->advice, cases[i][1]);
	}
}

static guint count_lines_named(const char *first, const char *second, bool is_common)
{
	struct state_builder *builder = builder_new();
	const char *const names[] = {first, second};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		struct line_facts *facts =
			resolved_events_line(builder->resolved, (i + 1) * LINE_BYTES);
		char *name = (char *)names[i];

		facts->stalled_ns[SHARING_FALSE] = SECOND;
		line_facts_add_field(facts, &(struct line_field){.place = {name, name, is_common}});
	}
	builder_sweep(builder, SECOND);
	return builder_snapshot(builder)->lines->len;
}

TEST(a_field_that_was_seen_at_two_addresses_is_one_line)
{
	assert_int_equal(count_lines_named("Stats.hits", "Stats.hits", false), 1);
	assert_int_equal(count_lines_named("Stats.hits", "Totals.reads", false), 2);
	assert_int_equal(count_lines_named("AtomicLong.value", "AtomicLong.value", true), 2);
}
