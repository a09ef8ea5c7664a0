#include "aggregate/timeline.h"
#include "state_builder.h"

#define PROCESS 1

static void log_span(struct state_builder *builder, struct timed_span span, uint64_t start,
		     uint64_t end)
{
	if (span.of.lock)
		resolved_events_mention(
			builder->resolved,
			&(struct lock_identity){span.of.lock, WAIT_LOCK, "mutex", .name = NULL});
	span.start = START + start;
	span.end = START + end;
	span.woken_at = span.woken_at ? START + span.woken_at : span.end;
	g_array_append_val(builder->resolved->spans, span);
}

static void log_lock_wait(struct state_builder *builder, uint64_t start, uint64_t end, bool goes_on)
{
	log_span(builder,
		 (struct timed_span){{NULL, 1, THE_LOCK, 0}, WAIT_LOCK, .goes_on = goes_on}, start,
		 end);
}

static void next_page(struct state_builder *builder, struct timeline *timeline)
{
	const struct raw_thread_state raw_state = raw_state_of(1, builder->now + SECOND, 0);

	process_state_apply_raw(builder->process_state, THREAD_SEEN, &raw_state);
	builder->resolved->has_timeline = true;
	builder_sweep(builder, SECOND);
	timeline_add(timeline, PROCESS,
		     scoped(process_state_end_interval(builder->process_state), totals_free), NULL);
}

/* Thread 1's spans, in milliseconds. A merged one has its time after a slash. */
static const char *story(struct timeline *timeline)
{
	GString *text = g_string_new("");

	timeline_finish(timeline);

	const struct track *track = timeline_track(timeline, PROCESS, 1);

	for (const struct span *one = track->spans; one < track->spans + track->count; one++) {
		g_string_append_printf(text, "%s%s %llu-%llu", text->len ? ", " : "",
				       one->is_hold ? "hold" : wait_kind_name(one->kind),
				       (one->start - START) / MS, (one->end - START) / MS);
		if (one->is_merged)
			g_string_append_printf(text, "/%llu", one->ns / MS);
	}
	return scoped_text(g_string_free(text, false));
}

TEST(a_wait_that_a_sweep_cut_is_one_span_and_the_next_wait_is_another)
{
	struct state_builder *builder = builder_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);

	log_lock_wait(builder, 400 * MS, SECOND, false);
	builder_lock_wait(builder, 1, THE_LOCK, "f", 600 * MS);
	next_page(builder, timeline);
	log_lock_wait(builder, SECOND, 1200 * MS, true);
	log_lock_wait(builder, 1200 * MS + 1000, 1300 * MS, false);
	builder_lock_wait(builder, 1, THE_LOCK, "f", 300 * MS);
	next_page(builder, timeline);
	assert_text(story(timeline), "lock 400-1200, lock 1200-1300");
}

TEST(time_that_was_not_logged_is_spread_over_its_interval)
{
	struct state_builder *builder = builder_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);

	log_lock_wait(builder, 100 * MS, 200 * MS, false);
	builder_lock_wait(builder, 1, THE_LOCK, "f", 400 * MS);
	next_page(builder, timeline);
	assert_text(story(timeline), "lock 0-1000/300, lock 100-200");
}

TEST(a_span_that_comes_before_its_kernel_counter_counts_once)
{
	struct state_builder *builder = builder_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);

	log_lock_wait(builder, 0, SECOND, false);
	next_page(builder, timeline);
	builder_lock_wait(builder, 1, THE_LOCK, "f", SECOND);
	next_page(builder, timeline);
	assert_text(story(timeline), "lock 0-1000");
}

TEST(after_its_wake_up_a_wait_is_for_a_cpu)
{
	struct state_builder *builder = builder_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);

	log_span(builder,
		 (struct timed_span){.of.thread = 1, .kind = WAIT_IO, .woken_at = 300 * MS},
		 100 * MS, 350 * MS);
	next_page(builder, timeline);
	assert_text(story(timeline), "cpu 300-350, io 100-300");
}

TEST(past_the_cap_short_waits_merge_and_the_long_one_and_the_total_stay)
{
	const uint64_t every = 5000, length = 2000;
	struct state_builder *builder = builder_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);
	uint64_t logged_ns = SECOND, kept_ns = 0;

	for (uint64_t second = 0; second < 2; second++) {
		for (uint64_t at = second * SECOND; at < (second + 1) * SECOND;
		     at += every, logged_ns += length)
			log_lock_wait(builder, at, at + length, false);
		next_page(builder, timeline);
	}
	log_lock_wait(builder, 2 * SECOND, 3 * SECOND, false);
	next_page(builder, timeline);
	assert_true(g_str_has_suffix(story(timeline), ", lock 2000-3000"));
	for_each_element(const struct span, span, timeline->spans)
		kept_ns += span->ns;
	assert_int_equal(kept_ns, logged_ns);
	assert_in_range(timeline->spans->len, 1000, MAX_SPANS);
	assert_true(timeline->grain_ns > 0);
}

TEST(threads_past_the_cap_get_no_track_and_that_is_known)
{
	struct state_builder *builder = builder_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);

	log_lock_wait(builder, 0, SECOND, false);
	builder_see(builder, 1, ACTIVITY_SLEEPING, "f");
	builder->resolved->has_timeline = true;
	builder_sweep(builder, SECOND);

	const struct totals *totals =
		scoped(process_state_end_interval(builder->process_state), totals_free);

	for (uint32_t process = 1; process <= MAX_TIMELINE_THREADS; process++)
		timeline_add(timeline, process, totals, NULL);
	assert_false(timeline->lacks_threads);
	timeline_add(timeline, MAX_TIMELINE_THREADS + 1, totals, NULL);
	assert_true(timeline->lacks_threads);
	assert_text(story(timeline), "lock 0-1000");
	assert_null(timeline_track(timeline, MAX_TIMELINE_THREADS + 1, 1));
}

TEST(a_wait_that_times_out_has_the_holder_that_a_sweep_saw)
{
	struct state_builder *builder = builder_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);

	builder_see(builder, 1, ACTIVITY_SLEEPING, "hold");
	builder_see_waiter(builder, 2, 1, "f", 0);
	next_page(builder, timeline);
	log_span(builder, (struct timed_span){{NULL, 2, THE_LOCK, 0}, .kind = WAIT_LOCK}, 1200 * MS,
		 1400 * MS);
	next_page(builder, timeline);
	assert_text(story(timeline), "hold 1200-1400");
}

TEST(a_task_is_drawn_only_for_as_long_as_it_lived)
{
	struct state_builder *builder = builder_new();
	struct timeline *timeline = scoped(timeline_new(), timeline_free);

	*(struct task_time *)array_add(builder->resolved->tasks) =
		(struct task_time){2, true, 0, START + 200 * MS, START + 300 * MS, 0};
	next_page(builder, timeline);
	assert_int_equal(timeline_track(timeline, PROCESS, 2)->start, START + 200 * MS);
	assert_int_equal(timeline_track(timeline, PROCESS, 2)->end, START + 300 * MS);
}
