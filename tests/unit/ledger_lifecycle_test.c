/* Exits, execs and names. */
#include "books.h"

static void add_row(struct books *books, thread_id thread, uint64_t after_ns, uint64_t running_ns)
{
	const struct thread_row row = row_of(thread, START + after_ns, running_ns);

	ledger_apply_row(books->ledger, THREAD_SEEN, &row);
}

TEST(a_thread_that_exited_stays_listed_whatever_row_comes_late)
{
	struct books *books = books_new();
	const struct thread_row last = row_of(2, START + 5 * SECOND, 3 * SECOND);

	ledger_apply_row(books->ledger, THREAD_EXITED, &last);
	add_row(books, 2, 4 * SECOND, 2 * SECOND);

	const struct thread_snapshot *thread = find_thread(books_snapshot(books), 2);

	assert_true(thread->exited);
	assert_int_equal(thread->tid, 102);
	assert_near(thread->running_seconds, 3);
}

TEST(a_thread_missing_from_a_sweep_has_exited)
{
	struct books *books = books_new();

	add_row(books, 2, SECOND, 0);
	add_row(books, 1, 2 * SECOND, 0);
	ledger_apply(books->ledger,
		     &(struct process_event){THREADS_LISTED, .time = START + 2 * SECOND});
	assert_false(find_thread(books_snapshot(books), 1)->exited);
	assert_true(find_thread(books_snapshot(books), 2)->exited);
}

TEST(a_process_is_watched_until_its_exit)
{
	struct books *books = books_new();

	ledger_apply(books->ledger,
		     &(struct process_event){PROCESS_EXITED, .time = START + 2 * SECOND});
	ledger_apply(books->ledger,
		     &(struct process_event){PROCESS_EXITED, .time = START + 9 * SECOND});
	assert_true(books_snapshot(books)->exited);
	assert_true(find_thread(books_snapshot(books), 1)->exited);
	assert_near(books_snapshot(books)->watched_seconds, 2);
}

TEST(a_reading_from_before_an_exec_adds_time_but_no_open_wait)
{
	struct books *books = books_new();

	books_see_waiter(books, 1, 2, "append", SECOND);
	books_sweep_old_image(books, SECOND);
	assert_near(books_snapshot(books)->wait_seconds[WAIT_LOCK], 1);
	assert_int_equal(books_snapshot(books)->open_waits->len, 0);
}

TEST(a_late_reading_from_before_an_exec_does_not_rename_the_process)
{
	struct books *books = books_new();

	books->reading->facts.name = g_strdup("ruby");
	books->reading->facts.analysis = ANALYSIS_FULL;
	books->reading->image = 2;
	books_sweep(books, SECOND);
	books->reading->facts.name = g_strdup("sh");
	books->reading->image = 1;
	books_sweep_old_image(books, SECOND);
	assert_text(books_snapshot(books)->facts.name, "ruby");
	assert_int_equal(books_snapshot(books)->facts.analysis, ANALYSIS_FULL);
}

TEST(a_thread_has_the_programs_name_else_the_kernels)
{
	struct books *books = books_new();

	add_row(books, 2, SECOND, 0);
	g_hash_table_insert(books->reading->thread_names, NUMBER_KEY(2),
			    g_strdup("puma srv tp 002"));
	books_sweep(books, SECOND);
	assert_text(find_thread(books_snapshot(books), 1)->name, "worker");
	assert_text(find_thread(books_snapshot(books), 2)->name, "puma srv tp 002");
}

TEST(a_kernel_name_may_be_unterminated_and_cut_inside_a_character)
{
	struct books *books = books_new();
	struct thread_row row = row_of(2, START, 0);

	memcpy(row.name, "0123456789abcde\xc3", sizeof(row.name));
	ledger_apply_row(books->ledger, THREAD_SEEN, &row);
	assert_text(find_thread(books_snapshot(books), 2)->name, "0123456789abcde\uFFFD");
}
