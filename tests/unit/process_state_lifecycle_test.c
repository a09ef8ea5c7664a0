/* Exits, execs and names. */
#include "state_builder.h"

static void add_thread_state(struct state_builder *builder, thread_id thread, uint64_t after_ns,
			     uint64_t running_ns)
{
	const struct raw_thread_state raw_state =
		raw_state_of(thread, START + after_ns, running_ns);

	process_state_apply_raw(builder->process_state, THREAD_SEEN, &raw_state);
}

TEST(a_thread_that_exited_stays_listed_whatever_state_comes_late)
{
	struct state_builder *builder = builder_new();
	const struct raw_thread_state last = raw_state_of(2, START + 5 * SECOND, 3 * SECOND);

	process_state_apply_raw(builder->process_state, THREAD_EXITED, &last);
	add_thread_state(builder, 2, 4 * SECOND, 2 * SECOND);

	const struct thread_snapshot *thread = find_thread(builder_snapshot(builder), 2);

	assert_true(thread->exited);
	assert_int_equal(thread->tid, 102);
	assert_near(thread->running_seconds, 3);
}

TEST(a_thread_missing_from_a_sweep_has_exited)
{
	struct state_builder *builder = builder_new();

	add_thread_state(builder, 2, SECOND, 0);
	add_thread_state(builder, 1, 2 * SECOND, 0);
	process_state_apply(builder->process_state,
			    &(struct process_event){THREADS_LISTED, .time = START + 2 * SECOND});
	assert_false(find_thread(builder_snapshot(builder), 1)->exited);
	assert_true(find_thread(builder_snapshot(builder), 2)->exited);
}

TEST(a_process_is_watched_until_its_exit)
{
	struct state_builder *builder = builder_new();

	process_state_apply(builder->process_state,
			    &(struct process_event){PROCESS_EXITED, .time = START + 2 * SECOND});
	process_state_apply(builder->process_state,
			    &(struct process_event){PROCESS_EXITED, .time = START + 9 * SECOND});
	assert_true(builder_snapshot(builder)->exited);
	assert_true(find_thread(builder_snapshot(builder), 1)->exited);
	assert_near(builder_snapshot(builder)->watched_seconds, 2);
}

TEST(resolved_events_from_before_an_exec_add_time_but_no_open_wait)
{
	struct state_builder *builder = builder_new();

	builder_see_waiter(builder, 1, 2, "append", SECOND);
	builder_sweep_old_image(builder, SECOND);
	assert_near(builder_snapshot(builder)->wait_seconds[WAIT_LOCK], 1);
	assert_int_equal(builder_snapshot(builder)->open_waits->len, 0);
}

TEST(late_events_from_before_an_exec_do_not_rename_the_process)
{
	struct state_builder *builder = builder_new();

	builder->resolved->facts.name = g_strdup("ruby");
	builder->resolved->facts.analysis = ANALYSIS_FULL;
	builder->resolved->image = 2;
	builder_sweep(builder, SECOND);
	builder->resolved->facts.name = g_strdup("sh");
	builder->resolved->image = 1;
	builder_sweep_old_image(builder, SECOND);
	assert_text(builder_snapshot(builder)->facts.name, "ruby");
	assert_int_equal(builder_snapshot(builder)->facts.analysis, ANALYSIS_FULL);
}

TEST(a_thread_has_the_programs_name_else_the_kernels)
{
	struct state_builder *builder = builder_new();

	add_thread_state(builder, 2, SECOND, 0);
	g_hash_table_insert(builder->resolved->thread_names, NUMBER_KEY(2),
			    g_strdup("puma srv tp 002"));
	builder_sweep(builder, SECOND);
	assert_text(find_thread(builder_snapshot(builder), 1)->name, "worker");
	assert_text(find_thread(builder_snapshot(builder), 2)->name, "puma srv tp 002");
}

TEST(a_kernel_name_may_be_unterminated_and_cut_inside_a_character)
{
	struct state_builder *builder = builder_new();
	struct raw_thread_state raw_state = raw_state_of(2, START, 0);

	memcpy(raw_state.name, "0123456789abcde\xc3", sizeof(raw_state.name));
	process_state_apply_raw(builder->process_state, THREAD_SEEN, &raw_state);
	assert_text(find_thread(builder_snapshot(builder), 2)->name, "0123456789abcde\uFFFD");
}
