#include "books.h"
#include "monitor/window.h"

struct watch {
	struct books *books;
	struct window *window;
};

static struct watch watch_new(void)
{
	return (struct watch){books_new(), scoped(window_new(), window_free)};
}

/* Ends a second in which thread 1 ran for a tenth. Returns the window's process, or NULL. */
static const struct process_snapshot *pass_second(struct watch watch)
{
	struct books *books = watch.books;
	uint64_t elapsed = books->now + SECOND - START;
	const struct thread_row row = row_of(1, START + elapsed, elapsed / 10);
	struct round *round = round_new();

	ledger_apply_row(books->ledger, THREAD_SEEN, &row);
	books_sweep(books, SECOND);
	round->at = seconds_from_ns(elapsed);
	round_add(round, books->ledger, false, false);

	const struct snapshot *snapshot = scoped(window_add(watch.window, round), snapshot_free);

	round_free(round);
	return snapshot->processes->len ? snapshot->processes->pdata[0] : NULL;
}

TEST(the_window_always_covers_16_to_20_seconds_and_all_their_time)
{
	struct watch watch = watch_new();

	for (int second = 1; second < 100; second++) {
		books_lock_wait(watch.books, 2, THE_LOCK, "take", 500 * MS);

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

	books_lock_wait(watch.books, 2, THE_LOCK, "take", 900 * MS);
	books_charge(watch.books, 3, THE_LOCK, "hog", 900 * MS);
	for (int second = 1; second <= 20; second++) {
		if (process)
			assert_near(find_lock(process, THE_LOCK)->longest_ended_seconds, 0.9);
		books_lock_wait(watch.books, 2, THE_LOCK, "take", MS);
		process = pass_second(watch);
	}
	assert_near(find_lock(process, THE_LOCK)->longest_ended_seconds, 0.001);
	assert_int_equal(find_lock(process, THE_LOCK)->holders->len, 0);
	assert_null(find_thread(process, 3));
}

TEST(a_hang_keeps_its_age_and_the_name_of_a_holder_that_died_before_the_window)
{
	struct watch watch = watch_new();
	const struct thread_row holder = row_of(3, START, 0);
	const struct process_snapshot *process = NULL;

	ledger_apply_row(watch.books->ledger, THREAD_EXITED, &holder);
	for (int second = 1; second < 400; second++) {
		books_see_waiter(watch.books, 2, 0, "take", SECOND)->holder =
			(struct holder){HOLDER_EXITED, .recorded_tid = 3};
		process = pass_second(watch);
	}
	assert_near(find_open_wait(process, 2)->age_seconds, 399);
	assert_near(find_open_wait(process, 2)->seconds, 20);
	assert_text(find_thread(process, 3)->name, "worker");
}

TEST(a_process_is_in_the_window_until_the_round_of_its_exit)
{
	struct watch watch = watch_new();

	pass_second(watch);
	ledger_apply(watch.books->ledger,
		     &(struct process_event){PROCESS_EXITED, .time = watch.books->now});
	assert_true(pass_second(watch)->exited);
	assert_null(pass_second(watch));
}

TEST(a_hang_is_seen_after_more_threads_have_come_and_gone_than_any_table_holds)
{
	struct watch watch = watch_new();
	thread_id next = 10;

	while (next < 50000) {
		for (int i = 0; i < 1000; i++) {
			const struct thread_row row = row_of(next++, watch.books->now, MS);

			ledger_apply_row(watch.books->ledger, THREAD_EXITED, &row);
		}
		pass_second(watch);
	}
	books_see_waiter(watch.books, next, 1, "take", SECOND);

	const struct process_snapshot *process = pass_second(watch);

	assert_non_null(find_open_wait(process, next));
	assert_null(find_thread(process, OVERFLOW_THREAD));
}

TEST(time_at_stacks_past_a_slice_s_cap_stays_in_the_window)
{
	const guint count = 2100;
	struct watch watch = watch_new();

	for (guint line = 1; line <= count; line++)
		books_lock_wait(watch.books, 2, THE_LOCK, text_of("take@pool.c:%u", line), MS / 10);

	const struct process_snapshot *process = NULL;

	for (int second = 0; second <= WINDOW_SLICE_SECONDS; second++)
		process = pass_second(watch);

	const GArray *waiters = find_lock(process, THE_LOCK)->waiters;

	assert_true(waiters->len < count);
	assert_near(costs_total(waiters), count * 0.0001);
	assert_contains(limits_of(process), "stacks");
}
