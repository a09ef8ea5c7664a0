/* Past each cap the totals stay exact, and `limits` says what was lost. */
#include "state_builder.h"

TEST(threads_past_the_cap_are_summed_as_one)
{
	const thread_id count = 40000;
	struct state_builder *builder = builder_new();

	for (thread_id thread = 1; thread <= count; thread++) {
		const struct raw_thread_state raw_state = raw_state_of(thread, START + SECOND, MS);

		process_state_apply_raw(builder->process_state, THREAD_SEEN, &raw_state);
		process_state_apply_raw(builder->process_state, THREAD_EXITED, &raw_state);
	}
	builder_lock_wait(builder, count, THE_LOCK, "append", SECOND);
	builder_sweep(builder, SECOND);

	const struct process_snapshot *process = builder_snapshot(builder);

	assert_true(process->threads->len < count);
	assert_near(process->running_seconds, count * 0.001);
	assert_int_equal(find_thread(process, OVERFLOW_THREAD)->tid, 0);
	assert_near(find_thread(process, OVERFLOW_THREAD)->wait_seconds[WAIT_LOCK], 1);
	assert_int_equal(
		g_array_index(find_lock(process, THE_LOCK)->waiters, struct cost, 0).thread,
		OVERFLOW_THREAD);
	assert_contains(limits_of(process), "threads");
}

TEST(past_the_cap_the_cheapest_locks_are_forgotten_and_a_stuck_one_is_not)
{
	struct state_builder *builder = builder_new();
	const remote_addr costly = THE_LOCK + 64;

	builder_lock_wait(builder, 1, costly, "append", SECOND);
	for (remote_addr i = 2; i < MAX_LOCKS + 102; i++)
		builder_lock_wait(builder, 1, THE_LOCK + 64 * i, "append", MS);
	builder_sweep(builder, 6 * SECOND);
	builder_see_waiter(builder, 2, 1, "append", MS / 2);
	builder_sweep(builder, MS / 2);

	const struct process_snapshot *process = builder_snapshot(builder);

	assert_int_equal(process->locks->len, MAX_LOCKS);
	assert_non_null(find_lock(process, costly));
	assert_non_null(find_open_wait(process, 2));
	assert_near(process->wait_seconds[WAIT_LOCK], 1 + (MAX_LOCKS + 100.5) * 0.001);
	assert_contains(limits_of(process), "locks");
}

TEST(time_at_stacks_past_the_cap_is_kept_without_one)
{
	const guint count = 25000;
	struct state_builder *builder = builder_new();

	for (guint line = 1; line <= count; line++)
		builder_lock_wait(builder, 1, THE_LOCK, text_of("append@log.c:%u", line), MS);
	builder_sweep(builder, count * MS);

	const struct process_snapshot *process = builder_snapshot(builder);
	const GArray *waiters = find_lock(process, THE_LOCK)->waiters;

	assert_true(waiters->len < count);
	assert_null(g_array_index(waiters, struct cost, 0).stack);
	assert_near(costs_total(waiters), count * 0.001);
	assert_contains(limits_of(process), "stacks");
}

TEST(limits_are_capped_and_never_repeat)
{
	struct process_facts *facts = &builder_new()->resolved->facts;

	process_facts_limit(facts, "The same.");
	process_facts_limit(facts, "The same.");
	assert_int_equal(facts->limits->len, 1);
	for (int i = 0; i < 1000; i++)
		process_facts_limit(facts, "Cannot read library %d.", i);
	assert_in_range(facts->limits->len, 2, 100);
}

TEST(past_the_cap_the_cheapest_cache_lines_are_forgotten)
{
	struct state_builder *builder = builder_new();
	const remote_addr costly = 64;

	for (remote_addr key = costly; key <= 64UL * 2 * MAX_LINES; key += 64) {
		struct line_facts *facts = g_new(struct line_facts, 1);

		line_facts_init(facts, key);
		facts->stalled_ns[SHARING_FALSE] = key == costly ? SECOND : MS;
		g_hash_table_insert(builder->resolved->lines, NUMBER_KEY(key), facts);
	}
	builder_sweep(builder, SECOND);

	const struct process_snapshot *process = builder_snapshot(builder);
	bool has_costly = false;

	for_each_element(const struct line_snapshot, line, process->lines)
		has_costly |= line->facts.key == costly;
	assert_int_equal(process->lines->len, MAX_LINES);
	assert_true(has_costly);
	assert_contains(limits_of(process), "cache lines");
}
