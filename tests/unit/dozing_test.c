#include "engine/dozing.h"
#include "testing.h"

#define MILLISECOND 1000000ULL
#define BEGAN_AT (100000 * MILLISECOND)

static struct thread_row row_after(uint32_t thread, uint64_t running_ms)
{
	return (struct thread_row){.who.serial = thread,
				   .time = BEGAN_AT,
				   .times.running_ns = running_ms * MILLISECOND};
}

static bool stirs(struct doze *doze, const struct ledger *ledger, struct thread_row row)
{
	doze_add_row(doze, &row, ledger);
	return doze_has_stirred(doze);
}

TEST(only_a_large_node_dozes_and_only_native_processes_for_long)
{
	assert_int_equal(doze_length(20, 700, false), 0);
	assert_int_equal(doze_length(2, 2000, false), 3);
	assert_int_equal(doze_length(200, 5000, true), 9);
	assert_int_equal(doze_length(200, 5000, false), 29);
}

TEST(what_a_thread_ran_since_its_last_row_is_what_wakes)
{
	const struct thread_row first = row_after(1, 9000);
	struct ledger *ledger = ledger_new(&(struct process_start){.id = 1});
	struct doze *doze = doze_new(9, BEGAN_AT);

	ledger_apply_row(ledger, THREAD_SEEN, &first);
	for (int sweep = 1; sweep <= 5; sweep++)
		assert_false(stirs(doze, ledger, row_after(1, 9000 + 40 * sweep)));
	/* A sweep that skips it. */
	assert_false(doze_has_stirred(doze));
	assert_true(stirs(doze, ledger, row_after(1, 9260)));
	assert_true(stirs(doze, ledger, row_after(2, 60)));
	doze_free(doze);
	ledger_unref(ledger);
}

TEST(a_new_wait_for_a_lock_wakes_once_it_lasts)
{
	struct thread_row row = row_after(1, 0);
	struct ledger *ledger = ledger_new(&(struct process_start){.id = 1});
	struct doze *doze = doze_new(9, BEGAN_AT);

	row.phase = PHASE_BLOCKED;
	row.cause.address = 0x1000;
	row.wait_start = BEGAN_AT + MILLISECOND;
	row.time = row.wait_start + 100 * MILLISECOND;
	assert_false(stirs(doze, ledger, row));
	row.time += 1000 * MILLISECOND;
	assert_true(stirs(doze, ledger, row));
	doze_free(doze);
	ledger_unref(ledger);
}
