#include "aggregate/timeline.h"
#include "books.h"

#define PROCESS 1

static void log_interval(struct books *books, struct timed_interval interval, uint64_t start,
			 uint64_t end)
{
	if (interval.of.lock)
		reading_mention(books->reading, &(struct lock_identity){interval.of.lock, WAIT_LOCK,
									"mutex", .name = NULL});
	interval.start = START + start;
	interval.end = START + end;
	interval.woken_at = interval.woken_at ? START + interval.woken_at : interval.end;
	g_array_append_val(books->reading->intervals, interval);
}

static void log_lock_wait(struct books *books, uint64_t start, uint64_t end, bool goes_on)
{
	log_interval(books,
		     (struct timed_interval){{NULL, 1, THE_LOCK, 0}, WAIT_LOCK, .goes_on = goes_on},
		     start, end);
}

static void next_page(struct books *books, struct timeline *timeline)
{
	const struct thread_row row = row_of(1, books->now + SECOND, 0);

	ledger_apply_row(books->ledger, THREAD_SEEN, &row);
	books->reading->has_timeline = true;
	books_sweep(books, SECOND);
	timeline_add(timeline, PROCESS, scoped(ledger_turn_page(books->ledger), account_free));
}

/* Thread 1's intervals, in milliseconds. A merged one has its time after a slash. */
static const char *story(struct timeline *timeline)
{
	GString *text = g_string_new("");

	timeline_finish(timeline);

	const struct track *track = timeline_track(timeline, PROCESS, 1);

	for (const struct interval *one = track->intervals; one < track->intervals + track->count;
	     one++) {
		g_string_append_printf(text, "%s%s %llu-%llu", text->len ? ", " : "",
				       one->is_hold ? "hold" : wait_kind_name(one->kind),
				       (one->start - START) / MS, (one->end - START) / MS);
		if (one->is_merged)
			g_string_append_printf(text, "/%llu", one->ns / MS);
	}
	return scoped_text(g_string_free(text, false));
}

TEST(a_wait_that_a_sweep_cut_is_one_interval_and_the_next_wait_is_another)
{
	struct books *books = books_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);

	log_lock_wait(books, 400 * MS, SECOND, false);
	books_lock_wait(books, 1, THE_LOCK, "f", 600 * MS);
	next_page(books, timeline);
	log_lock_wait(books, SECOND, 1200 * MS, true);
	log_lock_wait(books, 1200 * MS + 1000, 1300 * MS, false);
	books_lock_wait(books, 1, THE_LOCK, "f", 300 * MS);
	next_page(books, timeline);
	assert_text(story(timeline), "lock 400-1200, lock 1200-1300");
}

TEST(time_that_was_not_logged_is_spread_over_its_page)
{
	struct books *books = books_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);

	log_lock_wait(books, 100 * MS, 200 * MS, false);
	books_lock_wait(books, 1, THE_LOCK, "f", 400 * MS);
	next_page(books, timeline);
	assert_text(story(timeline), "lock 0-1000/300, lock 100-200");
}

TEST(an_interval_that_comes_before_its_tally_counts_once)
{
	struct books *books = books_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);

	log_lock_wait(books, 0, SECOND, false);
	next_page(books, timeline);
	books_lock_wait(books, 1, THE_LOCK, "f", SECOND);
	next_page(books, timeline);
	assert_text(story(timeline), "lock 0-1000");
}

TEST(after_its_wake_up_a_wait_is_for_a_cpu)
{
	struct books *books = books_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);

	log_interval(books,
		     (struct timed_interval){.of.thread = 1, .kind = WAIT_IO, .woken_at = 300 * MS},
		     100 * MS, 350 * MS);
	next_page(books, timeline);
	assert_text(story(timeline), "cpu 300-350, io 100-300");
}

TEST(past_the_cap_short_waits_merge_and_the_long_one_and_the_total_stay)
{
	const uint64_t every = 5000, length = 2000;
	struct books *books = books_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);
	uint64_t logged_ns = SECOND, kept_ns = 0;

	for (uint64_t second = 0; second < 2; second++) {
		for (uint64_t at = second * SECOND; at < (second + 1) * SECOND;
		     at += every, logged_ns += length)
			log_lock_wait(books, at, at + length, false);
		next_page(books, timeline);
	}
	log_lock_wait(books, 2 * SECOND, 3 * SECOND, false);
	next_page(books, timeline);
	assert_true(g_str_has_suffix(story(timeline), ", lock 2000-3000"));
	for_each_element(const struct interval, interval, timeline->intervals)
		kept_ns += interval->ns;
	assert_int_equal(kept_ns, logged_ns);
	assert_in_range(timeline->intervals->len, 1000, MAX_INTERVALS);
	assert_true(timeline->grain_ns > 0);
}

TEST(threads_past_the_cap_get_no_track_and_that_is_known)
{
	struct books *books = books_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);

	log_lock_wait(books, 0, SECOND, false);
	books_see(books, 1, ACTIVITY_SLEEPING, "f");
	books->reading->has_timeline = true;
	books_sweep(books, SECOND);

	const struct account *page = scoped(ledger_turn_page(books->ledger), account_free);

	for (uint32_t process = 1; process <= MAX_TIMELINE_THREADS; process++)
		timeline_add(timeline, process, page);
	assert_false(timeline->lacks_threads);
	timeline_add(timeline, MAX_TIMELINE_THREADS + 1, page);
	assert_true(timeline->lacks_threads);
	assert_text(story(timeline), "lock 0-1000");
	assert_null(timeline_track(timeline, MAX_TIMELINE_THREADS + 1, 1));
}

TEST(a_wait_that_times_out_has_the_holder_that_a_sweep_saw)
{
	struct books *books = books_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);

	books_see(books, 1, ACTIVITY_SLEEPING, "hold");
	books_see_waiter(books, 2, 1, "f", 0);
	next_page(books, timeline);
	log_interval(books, (struct timed_interval){{NULL, 2, THE_LOCK, 0}, .kind = WAIT_LOCK},
		     1200 * MS, 1400 * MS);
	next_page(books, timeline);
	assert_text(story(timeline), "hold 1200-1400");
}

TEST(a_guest_is_drawn_only_for_as_long_as_it_lived)
{
	struct books *books = books_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);

	*(struct guest_time *)array_add(books->reading->guests) =
		(struct guest_time){2, true, 0, START + 200 * MS, START + 300 * MS};
	next_page(books, timeline);
	assert_int_equal(timeline_track(timeline, PROCESS, 2)->start, START + 200 * MS);
	assert_int_equal(timeline_track(timeline, PROCESS, 2)->end, START + 300 * MS);
}
