#include "aggregate/reentry.h"

#include "stacks.h"

#define HANDLER(call) "~__lll_lock_wait_private < ~" call " < on_alarm < ~" SIGNAL_FRAME " < "
#define MUTEX_WAIT "~__wait < ~pthread_mutex_lock < write_log < "

static bool reenters(const char *waiters_stack, const char *others_stack)
{
	GHashTable *threads = scoped(g_hash_table_new(NULL, NULL), g_hash_table_unref);
	struct thread_state waiter = {.of = {stack_of(waiters_stack), 1, .lock = 0xa000}};
	struct thread_state other = {.of = {stack_of(others_stack), .thread = 2}};

	g_hash_table_insert(threads, NUMBER_KEY(1), &waiter);
	g_hash_table_insert(threads, NUMBER_KEY(2), &other);
	return reenters_lock(&waiter, threads);
}

TEST(the_allocators_functions_share_a_lock)
{
	assert_true(reenters(HANDLER("malloc") "~_int_free < ~free < serve", "~read < listen"));
	assert_false(reenters(HANDLER("malloc") "~memcpy < serve", "~read < listen"));
}

TEST(another_thread_in_that_function_may_be_the_holder)
{
	assert_true(reenters(HANDLER("syslog") "~send < ~syslog < serve", "~read < listen"));
	assert_false(
		reenters(HANDLER("syslog") "~time < ~syslog < serve", "~send < ~syslog < audit"));
}

TEST(code_that_was_only_waiting_for_the_lock_does_not_have_it)
{
	assert_true(
		reenters(MUTEX_WAIT "on_alarm < ~" SIGNAL_FRAME " < ~write < write_log", "idle"));
	assert_false(
		reenters(MUTEX_WAIT "on_alarm < ~" SIGNAL_FRAME " < " MUTEX_WAIT "serve", "idle"));
	assert_false(
		reenters(HANDLER("malloc") "~__lll_lock_wait_private < ~free < serve", "idle"));
}
