/* Three holders that look alike: a leader, one that leaked the lock, and one that is only slow. */
#include "state_builder.h"

#define WAITER "~pthread_mutex_lock < next_job < worker"
#define LEADER "~accept < next_job < worker"
#define ELSEWHERE "~pthread_cond_wait < take_task < worker"

/* Thread 1 waits for a second, behind thread 2. */
static const struct process_snapshot *watch(struct state_builder *builder,
					    thread_id recorded_holder, enum activity activity,
					    const char *holder_stack)
{
	for (int i = 0; i < 2; i++) {
		builder_see_waiter(builder, 1, recorded_holder, WAITER, 500 * MS);
		builder_see(builder, 2, activity, holder_stack)->age_seconds = 0.5 * (i + 1);
		builder_sweep(builder, 500 * MS);
	}
	return builder_snapshot(builder);
}

static void assert_follows(const struct process_snapshot *process)
{
	assert_near(process->wait_seconds[WAIT_IDLE], 1);
	assert_near(process->wait_seconds[WAIT_LOCK], 0);
	assert_int_equal(process->locks->len, 0);
	assert_int_equal(process->open_waits->len, 0);
}

static const struct open_wait *assert_waits(const struct process_snapshot *process)
{
	assert_near(process->wait_seconds[WAIT_LOCK], 1);
	assert_non_null(find_open_wait(process, 1));
	return find_open_wait(process, 1);
}

TEST(a_holder_that_waits_for_work_in_the_same_function_leads)
{
	assert_follows(watch(builder_new(), 2, ACTIVITY_WAITING_FOR_WORK, LEADER));
}

TEST(a_leader_is_found_where_the_lock_records_no_owner)
{
	assert_follows(watch(builder_new(), 0, ACTIVITY_WAITING_FOR_WORK, LEADER));
}

TEST(a_holder_that_sleeps_or_reads_one_connection_leads_nobody)
{
	assert_false(
		assert_waits(watch(builder_new(), 2, ACTIVITY_SLEEPING, "~nanosleep < next_job"))
			->holder_went_idle);
	assert_false(assert_waits(watch(builder_new(), 2, ACTIVITY_IO, "~read < next_job"))
			     ->holder_went_idle);
}

TEST(a_holder_that_waits_for_work_elsewhere_has_leaked_the_lock)
{
	assert_true(assert_waits(watch(builder_new(), 2, ACTIVITY_WAITING_FOR_WORK, ELSEWHERE))
			    ->holder_went_idle);
}

TEST(a_holder_without_a_stack_is_neither)
{
	assert_false(assert_waits(watch(builder_new(), 2, ACTIVITY_WAITING_FOR_WORK, ""))
			     ->holder_went_idle);
}

static const struct open_wait *after_a_look_without_a_stack(enum activity activity)
{
	struct state_builder *builder = builder_new();

	watch(builder, 2, ACTIVITY_SLEEPING, "~nanosleep < fetch");
	return find_open_wait(watch(builder, 2, activity, ""), 1);
}

TEST(a_holder_that_wakes_as_it_is_looked_at_keeps_its_stack)
{
	assert_non_null(after_a_look_without_a_stack(ACTIVITY_SLEEPING)->holder_stack);
	assert_non_null(after_a_look_without_a_stack(ACTIVITY_RUNNING)->holder_stack);
	assert_null(after_a_look_without_a_stack(ACTIVITY_IO)->holder_stack);
}

TEST(a_holder_that_is_seldom_idle_has_not_gone_idle)
{
	struct state_builder *builder = builder_new();

	watch(builder, 2, ACTIVITY_RUNNING, "crunch");
	watch(builder, 2, ACTIVITY_RUNNING, "crunch");
	assert_false(find_open_wait(watch(builder, 2, ACTIVITY_WAITING_FOR_WORK, ELSEWHERE), 1)
			     ->holder_went_idle);
	assert_true(find_open_wait(watch(builder, 2, ACTIVITY_WAITING_FOR_WORK, ELSEWHERE), 1)
			    ->holder_went_idle);
}

TEST(a_busy_pool_shows_its_leaders_by_their_hand_overs)
{
	struct state_builder *builder = builder_new();

	builder_lock_wait(builder, 1, THE_LOCK, WAITER, SECOND);
	builder_blame(builder, 2, THE_LOCK, "~pthread_mutex_unlock < next_job", SECOND)->activity =
		ACTIVITY_WAITING_FOR_WORK;
	builder_sweep(builder, SECOND);
	assert_follows(builder_snapshot(builder));
}

TEST(a_thread_that_wants_the_leaders_lock_for_other_work_is_no_follower)
{
	struct state_builder *builder = builder_new();

	builder_see_waiter(builder, 3, 2, "~pthread_mutex_lock < reload_config", 500 * MS);

	const struct process_snapshot *process =
		watch(builder, 2, ACTIVITY_WAITING_FOR_WORK, LEADER);

	assert_near(find_thread(process, 1)->wait_seconds[WAIT_IDLE], 1);
	assert_near(find_thread(process, 3)->wait_seconds[WAIT_LOCK], 0.5);
}

TEST(when_a_leader_hangs_only_the_time_since_is_a_lock_wait)
{
	struct state_builder *builder = builder_new();

	watch(builder, 2, ACTIVITY_WAITING_FOR_WORK, LEADER);

	const struct process_snapshot *process = watch(builder, 2, ACTIVITY_IO, "~read < next_job");

	assert_near(assert_waits(process)->age_seconds, 1);
	assert_near(process->wait_seconds[WAIT_IDLE], 1);
}

static struct state_builder *idle_pool(void)
{
	struct state_builder *builder = builder_new();

	watch(builder, 2, ACTIVITY_WAITING_FOR_WORK, LEADER);
	return builder;
}

static double lock_seconds_after_samples(struct state_builder *builder, uint64_t led_ns,
					 uint64_t worked_ns)
{
	builder_lock_wait(builder, 1, THE_LOCK, WAITER, SECOND);
	builder_blame(builder, 2, THE_LOCK, "~pthread_mutex_unlock < next_job", led_ns)->activity =
		ACTIVITY_WAITING_FOR_WORK;
	builder_blame(builder, 2, THE_LOCK, "~pthread_mutex_unlock < next_job", worked_ns)
		->activity = ACTIVITY_RUNNING;
	builder_sweep(builder, SECOND);
	return builder_snapshot(builder)->wait_seconds[WAIT_LOCK];
}

TEST(a_lock_is_judged_over_the_whole_window)
{
	struct state_builder *builder = idle_pool();

	for (int i = 0; i < 8; i++)
		assert_near(lock_seconds_after_samples(builder, 900 * MS, 100 * MS), 0);
	for (int i = 0; i < 3; i++)
		assert_near(lock_seconds_after_samples(builder, 0, SECOND), 0);
	for (int i = 0; i < 4; i++)
		lock_seconds_after_samples(builder, 0, SECOND);
	assert_near(lock_seconds_after_samples(builder, 0, SECOND), 17);
}

/* The resolved events cover ten seconds, and have no sample. */
static double lock_seconds_after_look(double held_seconds, double asleep_seconds)
{
	struct state_builder *builder = idle_pool();

	builder_see_waiter(builder, 1, 2, WAITER, 10 * SECOND)->unblamed_seconds = held_seconds;
	builder_see(builder, 2, ACTIVITY_SLEEPING, "~nanosleep < worker")->age_seconds =
		asleep_seconds;
	builder_sweep(builder, 10 * SECOND);
	return builder_snapshot(builder)->wait_seconds[WAIT_LOCK];
}

TEST(one_look_unseats_only_a_leader_that_has_long_been_at_something_else)
{
	assert_near(lock_seconds_after_look(0.025, 0.001), 0);
	assert_near(lock_seconds_after_look(10, 0.001), 0);
	assert_near(lock_seconds_after_look(0.025, 10), 0);
	assert_near(lock_seconds_after_look(10, 10), 10);
}

TEST(a_leader_that_exits_with_the_lock_is_unseated_at_once)
{
	struct state_builder *builder = idle_pool();

	builder_see_waiter(builder, 1, 2, WAITER, SECOND)->holder.status = HOLDER_EXITED;
	builder_sweep(builder, SECOND);
	assert_waits(builder_snapshot(builder));
}

TEST(waiting_from_before_the_leader_was_found_is_idle_too)
{
	struct state_builder *builder = builder_new();

	builder_lock_wait(builder, 1, THE_LOCK, WAITER, 10 * SECOND);
	builder_sweep(builder, 10 * SECOND);
	assert_int_equal(watch(builder, 2, ACTIVITY_WAITING_FOR_WORK, LEADER)->locks->len, 0);
}

static double lock_seconds_behind_reads(bool reads_input)
{
	struct state_builder *builder = builder_new();

	builder_see_waiter(builder, 1, 2, WAITER, SECOND)->unblamed_seconds = 0.01;
	builder_see(builder, 2, ACTIVITY_IO, "~read < next_job")->reads_input = reads_input;
	builder_blame(builder, 2, THE_LOCK, "~pthread_mutex_unlock < next_job", SECOND)->activity =
		ACTIVITY_IO;
	builder_sweep(builder, SECOND);
	return builder_snapshot(builder)->wait_seconds[WAIT_LOCK];
}

TEST(holds_that_are_spent_reading_go_by_what_the_sweeps_saw_being_read)
{
	assert_near(lock_seconds_behind_reads(true), 0);
	assert_near(lock_seconds_behind_reads(false), 1);
}

/* A wait of an hour ends 20 ms after the first sweep. */
static double longest_after_attach(enum activity activity)
{
	struct state_builder *builder = builder_new();

	builder_see_waiter(builder, 1, 2, WAITER, 0)->unblamed_seconds = 3600;
	builder_see(builder, 2, activity, "~nanosleep < fetch")->age_seconds = 3600;
	builder_sweep(builder, 0);
	builder_lock_wait(builder, 1, THE_LOCK, WAITER, 20 * MS)->time.longest_ns = 3600 * SECOND;
	builder_sweep(builder, SECOND);
	return find_lock(builder_snapshot(builder), THE_LOCK)->longest_ended_seconds;
}

TEST(the_time_before_the_attach_counts_only_if_the_holder_was_seen)
{
	assert_near(longest_after_attach(ACTIVITY_UNKNOWN), 0.02);
	assert_near(longest_after_attach(ACTIVITY_SLEEPING), 3600);
}
