/* Two sweeps must agree before an open wait is believed. */
#include "state_builder.h"

#define WAITER "~pthread_mutex_lock < append@src/log.c:8"

static const struct open_wait *look(struct state_builder *builder, thread_id holder, uint64_t ns)
{
	builder_see_waiter(builder, 1, holder, WAITER, ns);
	builder_see(builder, holder, ACTIVITY_SLEEPING, "~nanosleep < rotate");
	builder_sweep(builder, ns);
	return find_open_wait(builder_snapshot(builder), 1);
}

TEST(two_sweeps_well_apart_confirm_a_wait)
{
	struct state_builder *builder = builder_new();

	assert_false(look(builder, 2, SECOND)->confirmed);
	assert_false(look(builder, 2, 10 * MS)->confirmed);
	assert_true(look(builder, 2, 500 * MS)->confirmed);
}

TEST(another_holder_starts_the_count_again)
{
	struct state_builder *builder = builder_new();

	look(builder, 2, SECOND);
	assert_false(look(builder, 3, SECOND)->confirmed);
	assert_true(look(builder, 3, SECOND)->confirmed);
}

TEST(a_new_wait_for_the_same_lock_starts_the_count_again)
{
	struct state_builder *builder = builder_new();

	look(builder, 2, SECOND);
	builder_see_waiter(builder, 1, 2, WAITER, SECOND)->wait_start = builder->now;
	builder_sweep(builder, SECOND);
	assert_false(find_open_wait(builder_snapshot(builder), 1)->confirmed);
}

TEST(a_wait_that_a_sweep_does_not_see_has_ended)
{
	struct state_builder *builder = builder_new();

	look(builder, 2, SECOND);
	builder_sweep(builder, SECOND);
	assert_null(find_open_wait(builder_snapshot(builder), 1));
}

TEST(a_wait_older_than_the_run_has_its_age_but_only_the_runs_seconds)
{
	struct state_builder *builder = builder_new();
	struct thread_state *state = builder_see_waiter(builder, 1, 2, WAITER, 3 * SECOND);

	state->age_seconds = state->unblamed_seconds = 6600;
	builder_sweep(builder, 3 * SECOND);

	const struct process_snapshot *process = builder_snapshot(builder);

	assert_near(find_open_wait(process, 1)->age_seconds, 6600);
	assert_near(find_open_wait(process, 1)->seconds, 3);
	assert_near(costs_total(find_lock(process, THE_LOCK)->holders), 3);
}

TEST(a_wait_that_timed_out_is_blamed_on_the_holder_that_was_seen)
{
	struct state_builder *builder = builder_new();

	look(builder, 2, SECOND);
	builder_lock_wait(builder, 1, THE_LOCK, WAITER, SECOND)->time.abandoned_ns = 2 * SECOND;
	builder_sweep(builder, SECOND);

	const GArray *holders = find_lock(builder_snapshot(builder), THE_LOCK)->holders;

	assert_int_equal(holders->len, 1);
	assert_int_equal(g_array_index(holders, struct cost, 0).thread, 2);
	assert_near(costs_total(holders), 2);
}

TEST(a_process_keeps_the_waits_that_it_died_in)
{
	struct state_builder *builder = builder_new();

	look(builder, 2, SECOND);
	process_state_apply(builder->process_state,
			    &(struct process_event){PROCESS_EXITED, .time = builder->now + MS});
	builder_sweep_old_image(builder, SECOND);
	assert_non_null(find_open_wait(builder_snapshot(builder), 1));
}

TEST(a_hand_over_before_the_exit_ends_the_wait)
{
	struct state_builder *builder = builder_new();

	look(builder, 2, SECOND);
	process_state_apply(builder->process_state,
			    &(struct process_event){PROCESS_EXITED, .time = builder->now + MS});
	builder_blame(builder, 2, THE_LOCK, "rotate", SECOND);
	builder_sweep_old_image(builder, SECOND);
	assert_null(find_open_wait(builder_snapshot(builder), 1));
}

TEST(a_lock_is_named_by_its_address_its_call_site_or_at_best_its_symbol)
{
	struct state_builder *builder = builder_new();

	builder_lock_wait(builder, 1, THE_LOCK, "", MS);
	builder_sweep(builder, SECOND);
	assert_text(find_lock(builder_snapshot(builder), THE_LOCK)->identity.name, "0xa000");
	look(builder, 2, SECOND);
	assert_text(find_lock(builder_snapshot(builder), THE_LOCK)->identity.name,
		    "append (log.c:8)");
	resolved_events_mention(
		builder->resolved,
		&(struct lock_identity){THE_LOCK, WAIT_LOCK, "mutex", .name = (char *)"log_lock"});
	look(builder, 2, SECOND);
	look(builder, 2, SECOND);
	assert_text(find_lock(builder_snapshot(builder), THE_LOCK)->identity.name, "log_lock");
}

TEST(a_long_hold_is_blamed_where_it_was_seen_with_or_without_a_sample_of_its_release)
{
	for (int has_sample = 0; has_sample <= 1; has_sample++) {
		struct state_builder *builder = builder_new();

		builder_see_waiter(builder, 2, 3, "take", 9 * SECOND);
		builder_see(builder, 3, ACTIVITY_SLEEPING, "fetch < refresh");
		builder_sweep(builder, 9 * SECOND);
		builder_lock_wait(builder, 2, THE_LOCK, "take", SECOND);
		builder_blame(builder, 3, THE_LOCK, has_sample ? "refresh" : "", 10 * SECOND);
		builder_sweep(builder, SECOND);

		const GArray *holders = find_lock(builder_snapshot(builder), THE_LOCK)->holders;
		const struct cost *top = &g_array_index(holders, struct cost, 0);

		assert_true(stack_equal(top->stack, stack_of("fetch < refresh")));
		assert_near(top->seconds, has_sample ? 9 : 10);
	}
}
