#include "monitor/window.h"
#include "state_builder.h"

struct watch {
	struct state_builder *builder;
	struct window *window;
};

static struct watch watch_new(void)
{
	return (struct watch){builder_new(), scoped(window_new(), window_free)};
}

/* Ends a second in which thread 1 ran for a tenth. Returns the window's process, or NULL. */
static const struct process_snapshot *pass_second(struct watch watch)
{
	struct state_builder *builder = watch.builder;
	uint64_t elapsed = builder->now + SECOND - START;
	const struct raw_thread_state raw_state = raw_state_of(1, START + elapsed, elapsed / 10);
	struct interval *interval = interval_new();

	process_state_apply_raw(builder->process_state, THREAD_SEEN, &raw_state);
	builder_sweep(builder, SECOND);
	interval->at = seconds_from_ns(elapsed);
	interval_add(interval, builder->process_state, false, false);

	const struct snapshot *snapshot = scoped(window_add(watch.window, interval), snapshot_free);

	interval_free(interval);
	return snapshot->processes->len ? snapshot->processes->pdata[0] : NULL;
}

TEST(the_window_always_covers_16_to_20_seconds_and_all_their_time)
{
	struct watch watch = watch_new();

	for (int second = 1; second < 100; second++) {
		builder_lock_wait(watch.builder, 2, THE_LOCK, "take", 500 * MS);

		const struct process_snapshot *process = pass_second(watch);

		assert_in_range(llround(process->watched_seconds), MIN(second, 16), 20);
		assert_near(process->running_seconds, process->watched_seconds / 10);
		assert_near(find_lock(process, THE_LOCK)->wait_seconds,
			    process->watched_seconds / 2);
	}
}

TEST(a_long_wait_and_its_holder_leave_the_window)
{
	struct watch watch = watch_new();
	const struct process_snapshot *process = NULL;

	builder_lock_wait(watch.builder, 2, THE_LOCK, "take", 900 * MS);
	builder_blame(watch.builder, 3, THE_LOCK, "hog", 900 * MS);
	for (int second = 1; second <= 20; second++) {
		if (process)
			assert_near(find_lock(process, THE_LOCK)->longest_ended_seconds, 0.9);
		builder_lock_wait(watch.builder, 2, THE_LOCK, "take", MS);
		process = pass_second(watch);
	}
	assert_near(find_lock(process, THE_LOCK)->longest_ended_seconds, 0.001);
	assert_int_equal(find_lock(process, THE_LOCK)->holders->len, 0);
	assert_null(find_thread(process, 3));
}

TEST(a_hang_keeps_its_age_and_the_name_of_a_holder_that_died_before_the_window)
{
	struct watch watch = watch_new();
	const struct raw_thread_state holder = raw_state_of(3, START, 0);
	const struct process_snapshot *process = NULL;

	process_state_apply_raw(watch.builder->process_state, THREAD_EXITED, &holder);
	for (int second = 1; second < 400; second++) {
		builder_see_waiter(watch.builder, 2, 0, "take", SECOND)->holder =
			(struct holder){HOLDER_EXITED, .recorded_tid = 3};
		process = pass_second(watch);
	}
	assert_near(find_open_wait(process, 2)->age_seconds, 399);
	assert_near(find_open_wait(process, 2)->seconds, 20);
	assert_text(find_thread(process, 3)->name, "worker");
}

TEST(a_process_is_in_the_window_until_the_interval_of_its_exit)
{
	struct watch watch = watch_new();

	pass_second(watch);
	process_state_apply(watch.builder->process_state,
			    &(struct process_event){PROCESS_EXITED, .time = watch.builder->now});
	assert_true(pass_second(watch)->exited);
	assert_null(pass_second(watch));
}

TEST(a_hang_is_seen_after_more_threads_have_come_and_gone_than_any_table_holds)
{
	struct watch watch = watch_new();
	thread_id next = 10;

	while (next < 50000) {
		for (int i = 0; i < 1000; i++) {
			const struct raw_thread_state raw_state =
				raw_state_of(next++, watch.builder->now, MS);

			process_state_apply_raw(watch.builder->process_state, THREAD_EXITED,
						&raw_state);
		}
		pass_second(watch);
	}
	builder_see_waiter(watch.builder, next, 1, "take", SECOND);

	const struct process_snapshot *process = pass_second(watch);

	assert_non_null(find_open_wait(process, next));
	assert_null(find_thread(process, OVERFLOW_THREAD));
}

TEST(time_at_stacks_past_a_slice_s_cap_stays_in_the_window)
{
	const guint count = 2100;
	struct watch watch = watch_new();

	for (guint line = 1; line <= count; line++)
		builder_lock_wait(watch.builder, 2, THE_LOCK, text_of("take@pool.c:%u", line),
				  MS / 10);

	const struct process_snapshot *process = NULL;

	for (int second = 0; second <= WINDOW_SLICE_SECONDS; second++)
		process = pass_second(watch);

	const GArray *waiters = find_lock(process, THE_LOCK)->waiters;

	assert_true(waiters->len < count);
	assert_near(costs_total(waiters), count * 0.0001);
	assert_contains(limits_of(process), "stacks");
}
