#include "engine/backoff.h"
#include "testing.h"

#define MILLISECOND 1000000ULL
#define BEGAN_AT (100000 * MILLISECOND)

static struct raw_thread_state raw_state_after(uint32_t thread, uint64_t running_ms)
{
	return (struct raw_thread_state){.who.serial = thread,
					 .time = BEGAN_AT,
					 .times.running_ns = running_ms * MILLISECOND};
}

static bool stirs(struct backoff *backoff, const struct process_state *process_state,
		  struct raw_thread_state raw_state)
{
	backoff_add_thread(backoff, &raw_state, process_state);
	return backoff_must_end(backoff);
}

TEST(only_a_large_node_is_backed_off_and_only_native_processes_for_long)
{
	assert_int_equal(backoff_length(20, 700, false), 0);
	assert_int_equal(backoff_length(2, 2000, false), 3);
	assert_int_equal(backoff_length(200, 5000, true), 9);
	assert_int_equal(backoff_length(200, 5000, false), 29);
}

TEST(what_a_thread_ran_since_its_last_sweep_is_what_wakes)
{
	const struct raw_thread_state first = raw_state_after(1, 9000);
	struct process_state *process_state = process_state_new(&(struct process_start){.id = 1});
	struct backoff *backoff = backoff_new(9, BEGAN_AT);

	process_state_apply_raw(process_state, THREAD_SEEN, &first);
	for (int sweep = 1; sweep <= 5; sweep++)
		assert_false(stirs(backoff, process_state, raw_state_after(1, 9000 + 40 * sweep)));
	/* A sweep that skips it. */
	assert_false(backoff_must_end(backoff));
	assert_true(stirs(backoff, process_state, raw_state_after(1, 9260)));
	assert_true(stirs(backoff, process_state, raw_state_after(2, 60)));
	backoff_free(backoff);
	process_state_unref(process_state);
}

TEST(a_new_wait_for_a_lock_wakes_once_it_lasts)
{
	struct raw_thread_state raw_state = raw_state_after(1, 0);
	struct process_state *process_state = process_state_new(&(struct process_start){.id = 1});
	struct backoff *backoff = backoff_new(9, BEGAN_AT);

	raw_state.phase = PHASE_BLOCKED;
	raw_state.cause.address = 0x1000;
	raw_state.wait_start = BEGAN_AT + MILLISECOND;
	raw_state.time = raw_state.wait_start + 100 * MILLISECOND;
	assert_false(stirs(backoff, process_state, raw_state));
	raw_state.time += 1000 * MILLISECOND;
	assert_true(stirs(backoff, process_state, raw_state));
	backoff_free(backoff);
	process_state_unref(process_state);
}
