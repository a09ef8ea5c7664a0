/* Two sweeps must agree before an open wait is believed. */
#include "books.h"

#define WAITER "~pthread_mutex_lock < append@src/log.c:8"

static const struct open_wait *look(struct books *books, thread_id holder, uint64_t ns)
{
	books_see_waiter(books, 1, holder, WAITER, ns);
	books_see(books, holder, ACTIVITY_SLEEPING, "~nanosleep < rotate");
	books_sweep(books, ns);
	return find_open_wait(books_snapshot(books), 1);
}

TEST(two_sweeps_well_apart_confirm_a_wait)
{
	struct books *books = books_new();

	assert_false(look(books, 2, SECOND)->confirmed);
	assert_false(look(books, 2, 10 * MS)->confirmed);
	assert_true(look(books, 2, 500 * MS)->confirmed);
}

TEST(another_holder_starts_the_count_again)
{
	struct books *books = books_new();

	look(books, 2, SECOND);
	assert_false(look(books, 3, SECOND)->confirmed);
	assert_true(look(books, 3, SECOND)->confirmed);
}

TEST(a_new_wait_for_the_same_lock_starts_the_count_again)
{
	struct books *books = books_new();

	look(books, 2, SECOND);
	books_see_waiter(books, 1, 2, WAITER, SECOND)->wait_start = books->now;
	books_sweep(books, SECOND);
	assert_false(find_open_wait(books_snapshot(books), 1)->confirmed);
}

TEST(a_wait_that_a_sweep_does_not_see_has_ended)
{
	struct books *books = books_new();

	look(books, 2, SECOND);
	books_sweep(books, SECOND);
	assert_null(find_open_wait(books_snapshot(books), 1));
}

TEST(a_wait_older_than_the_run_has_its_age_but_only_the_runs_seconds)
{
	struct books *books = books_new();
	struct sighting *sighting = books_see_waiter(books, 1, 2, WAITER, 3 * SECOND);

	sighting->age_seconds = sighting->unblamed_seconds = 6600;
	books_sweep(books, 3 * SECOND);

	const struct process_snapshot *process = books_snapshot(books);

	assert_near(find_open_wait(process, 1)->age_seconds, 6600);
	assert_near(find_open_wait(process, 1)->seconds, 3);
	assert_near(costs_total(find_lock(process, THE_LOCK)->holders), 3);
}

TEST(a_wait_that_timed_out_is_blamed_on_the_holder_that_was_seen)
{
	struct books *books = books_new();

	look(books, 2, SECOND);
	books_lock_wait(books, 1, THE_LOCK, WAITER, SECOND)->time.abandoned_ns = 2 * SECOND;
	books_sweep(books, SECOND);

	const GArray *holders = find_lock(books_snapshot(books), THE_LOCK)->holders;

	assert_int_equal(holders->len, 1);
	assert_int_equal(g_array_index(holders, struct cost, 0).thread, 2);
	assert_near(costs_total(holders), 2);
}

TEST(a_process_keeps_the_waits_that_it_died_in)
{
	struct books *books = books_new();

	look(books, 2, SECOND);
	ledger_apply(books->ledger,
		     &(struct process_event){PROCESS_EXITED, .time = books->now + MS});
	books_sweep_old_image(books, SECOND);
	assert_non_null(find_open_wait(books_snapshot(books), 1));
}

TEST(a_hand_over_before_the_exit_ends_the_wait)
{
	struct books *books = books_new();

	look(books, 2, SECOND);
	ledger_apply(books->ledger,
		     &(struct process_event){PROCESS_EXITED, .time = books->now + MS});
	books_charge(books, 2, THE_LOCK, "rotate", SECOND);
	books_sweep_old_image(books, SECOND);
	assert_null(find_open_wait(books_snapshot(books), 1));
}

TEST(a_lock_is_named_by_its_address_its_call_site_or_at_best_its_symbol)
{
	struct books *books = books_new();

	books_lock_wait(books, 1, THE_LOCK, "", MS);
	books_sweep(books, SECOND);
	assert_text(find_lock(books_snapshot(books), THE_LOCK)->identity.name, "0xa000");
	look(books, 2, SECOND);
	assert_text(find_lock(books_snapshot(books), THE_LOCK)->identity.name, "append (log.c:8)");
	reading_mention(books->reading, &(struct lock_identity){THE_LOCK, WAIT_LOCK, "mutex",
								.name = (char *)"log_lock"});
	look(books, 2, SECOND);
	look(books, 2, SECOND);
	assert_text(find_lock(books_snapshot(books), THE_LOCK)->identity.name, "log_lock");
}

TEST(a_long_hold_is_blamed_where_it_was_seen_with_or_without_a_sample_of_its_release)
{
	for (int has_sample = 0; has_sample <= 1; has_sample++) {
		struct books *books = books_new();

		books_see_waiter(books, 2, 3, "take", 9 * SECOND);
		books_see(books, 3, ACTIVITY_SLEEPING, "fetch < refresh");
		books_sweep(books, 9 * SECOND);
		books_lock_wait(books, 2, THE_LOCK, "take", SECOND);
		books_charge(books, 3, THE_LOCK, has_sample ? "refresh" : "", 10 * SECOND);
		books_sweep(books, SECOND);

		const GArray *holders = find_lock(books_snapshot(books), THE_LOCK)->holders;
		const struct cost *top = &g_array_index(holders, struct cost, 0);

		assert_true(stack_equal(top->stack, stack_of("fetch < refresh")));
		assert_near(top->seconds, has_sample ? 9 : 10);
	}
}
