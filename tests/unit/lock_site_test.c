/* Finding the code that matters behind lock helpers. */
#include "model/followers.h"
#include "model/lock_site.h"
#include "stacks.h"
#include "testing.h"

static const char *culprit_of(const char *stack)
{
	const struct frame *frame = stack_culprit(stack_of(stack));

	return frame ? frame->function : NULL;
}

TEST(the_blame_passes_over_helpers_that_only_unlock)
{
	const char *helpers[] = {"xunlock",	     "Mutex::unlock",	    "Guard::~Guard",
				 "Held<int>::~Held", "sqlite3_mutex_leave", "Client#with_lock",
				 "unlock_or_die"};

	for (size_t i = 0; i < G_N_ELEMENTS(helpers); i++)
		assert_text(culprit_of(text_of("%s < rebuild < main", helpers[i])), "rebuild");
}

TEST(a_function_is_no_helper_for_having_lock_in_its_name)
{
	const char *workers[] = {"hold_lock",	       "hold_and_release", "lock_sleep_unlock",
				 "update_with_lock",   "slow_lock_holder", "write_block",
				 "Cache#release_notes"};

	for (size_t i = 0; i < G_N_ELEMENTS(workers); i++)
		assert_text(culprit_of(text_of("%s < main", workers[i])), workers[i]);
}

TEST(a_function_with_an_empty_name_is_no_helper)
{
	assert_text(culprit_of("xunlock < @a.rb:1 < main"), "");
}

TEST(followers_are_known_behind_helpers_that_only_lock)
{
	const char *helpers[] = {"xlock",	  "lock_or_die",
				 "uv_mutex_lock", "Critical::Critical",
				 "Mutex::Lock",	  "Pool#with_lock"};

	for (size_t i = 0; i < G_N_ELEMENTS(helpers); i++)
		assert_true(stack_shares_lock_site(stack_of(text_of("%s < serve", helpers[i])),
						   stack_of("next_job < serve")));
}

TEST(a_job_or_a_shared_helper_is_not_the_leaders_function)
{
	assert_false(stack_shares_lock_site(stack_of("write_block < serve"),
					    stack_of("next_job < serve")));
	assert_false(
		stack_shares_lock_site(stack_of("Client#with_lock < Client#fast"),
				       stack_of("Client#stuck < Client#with_lock < Client#stuck")));
}

TEST(a_doubtful_name_is_a_helper_only_if_it_is_called_before_the_wait)
{
	const char *names[] = {"become_leader", "work_under_lock", "acquire_connection"};
	const struct stack *holder = stack_of("next_job < serve@s.c:10");

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		assert_true(stack_shares_lock_site(stack_of(text_of("%s < serve@s.c:9", names[i])),
						   holder));
		assert_false(stack_shares_lock_site(
			stack_of(text_of("%s < serve@s.c:11", names[i])), holder));
	}
}

TEST(a_release_that_has_its_own_function_is_left_alone)
{
	assert_null(stack_restore_tail_caller(stack_of("rebuild < run_jobs"),
					      stack_of("other_job < run_jobs")));
	assert_null(stack_restore_tail_caller(stack_of("xunlock < run_jobs"),
					      stack_of("rebuild < elsewhere")));
	assert_null(stack_restore_tail_caller(stack_of("xunlock < run_jobs"), NULL));
}

TEST(a_job_that_jumped_to_unlock_is_restored_without_its_callees)
{
	struct stack *restored = stack_restore_tail_caller(stack_of("xunlock < run_jobs"),
							   stack_of("nap < rebuild < run_jobs"));

	assert_true(stack_equal(scoped(restored, stack_unref),
				stack_of("xunlock < rebuild < run_jobs")));
}

TEST(a_leader_whose_frames_lack_their_files_has_its_followers_path)
{
	const struct stack *follower = stack_of("xlock < next_job@pool.c:46 < serve@pool.c:62");
	uint64_t path = stack_path_bits(follower, follower);

	assert_int_not_equal(path, 0);
	assert_int_equal(stack_path_bits(follower, stack_of("next_job < serve")), path);
}
