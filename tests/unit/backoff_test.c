#include "aggregate/quiet.h"
#include "engine/backoff.h"
#include "testing.h"

#define MILLISECOND 1000000ULL
#define BEGAN_AT (100000 * MILLISECOND)
#define LOCK 0x1000
#define IDLE_LOCK 0x2000

static const struct quiet_process NO_NEWS = {0};

static struct backoff *back_off(enum blindness blindness, bool has_idle_pool)
{
	struct process_snapshot *recent = process_snapshot_new();

	if (has_idle_pool)
		*(struct idle_pool *)array_add(recent->idle_pools) =
			(struct idle_pool){IDLE_LOCK, .costs = costs_new()};

	struct backoff *backoff = backoff_new(9, blindness, BEGAN_AT, recent);

	process_snapshot_free(recent);
	return backoff;
}

static enum backoff_step step_after_wait(struct backoff *backoff, remote_addr lock, uint64_t ms)
{
	backoff_add_thread(backoff,
			   &(struct raw_thread_state){.phase = PHASE_BLOCKED,
						      .time = BEGAN_AT + (1 + ms) * MILLISECOND,
						      .cause.address = lock,
						      .wait_start = BEGAN_AT + MILLISECOND});
	return backoff_step(backoff, &NO_NEWS);
}

static int sweeps_until_read(enum blindness blindness, struct quiet_process news)
{
	struct backoff *backoff = back_off(blindness, false);
	int sweeps = 1;

	while (backoff_step(backoff, &news) < STEP_READ)
		sweeps++;
	backoff_free(backoff);
	return sweeps;
}

TEST(only_a_large_node_is_backed_off_and_only_native_processes_for_long)
{
	assert_int_equal(backoff_length(20, 700, BLIND_TO_NOTHING), 0);
	assert_int_equal(backoff_length(2, 2000, BLIND_TO_NOTHING), 3);
	assert_int_equal(backoff_length(200, 5000, BLIND_TO_RUNTIME), 9);
	assert_int_equal(backoff_length(200, 5000, BLIND_TO_LOCKS), 9);
	assert_int_equal(backoff_length(200, 5000, BLIND_TO_NOTHING), 29);
}

TEST(running_ends_it_and_any_at_all_shortens_it_where_the_kernel_sees_no_locks)
{
	assert_int_equal(sweeps_until_read(BLIND_TO_LOCKS, NO_NEWS), 10);
	assert_int_equal(sweeps_until_read(BLIND_TO_LOCKS, (struct quiet_process){.busy_ns = 1}),
			 3);
	assert_int_equal(
		sweeps_until_read(BLIND_TO_RUNTIME, (struct quiet_process){.busy_ns = QUIET_NS}),
		10);
	assert_int_equal(sweeps_until_read(BLIND_TO_RUNTIME,
					   (struct quiet_process){.busy_ns = QUIET_NS + 1}),
			 1);
}

TEST(only_the_threads_of_which_there_is_news_are_listed)
{
	struct backoff *backoff = back_off(BLIND_TO_NOTHING, true);

	assert_int_equal(backoff_step(backoff, &NO_NEWS), STEP_NOTHING);
	assert_int_equal(backoff_step(backoff, &(struct quiet_process){.has_listener = true}),
			 STEP_LIST_FIRST_THREAD);
	assert_int_equal(backoff_step(backoff, &(struct quiet_process){.has_lock_wait = true}),
			 STEP_LIST_THREADS);
	backoff_free(backoff);
}

TEST(a_new_wait_for_a_lock_is_listed_again_and_wakes_once_it_lasts)
{
	struct backoff *backoff = back_off(BLIND_TO_NOTHING, true);

	assert_int_equal(step_after_wait(backoff, IDLE_LOCK, 1100), STEP_NOTHING);
	assert_int_equal(step_after_wait(backoff, LOCK, 100), STEP_LIST_THREADS);
	assert_int_equal(step_after_wait(backoff, LOCK, 1100), STEP_READ_EARLY);
	backoff_free(backoff);
}
