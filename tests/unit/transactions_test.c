#include "scene.h"

#define ADAPTERS "+ActiveRecord::ConnectionAdapters::"
#define OPEN ADAPTERS "TransactionManager#within_new_transaction"
#define LOCKED "~Monitor#synchronize < "
#define WORK "~Thread::Mutex#synchronize < Rates.fetch < "

/* Rails 5.0 takes no lock on the connection. */
#define RAILS_5_0 OPEN " < " ADAPTERS "DatabaseStatements#transaction < Order#pay"
#define RAILS_6 OPEN " < " LOCKED RAILS_5_0
#define RAILS_8                                                                            \
	OPEN " < +ActiveSupport::Concurrency::NullLock#synchronize < " OPEN " < " ADAPTERS \
	     "DatabaseStatements#within_new_transaction < Order#pay"
#define COMMITTED ADAPTERS "Transaction#commit_records < "
#define ROLLED_BACK ADAPTERS "Transaction#rollback_records < "

/* A frame that a `synchronize` calls is a block. */
static void stand_at(struct open_wait *wait, const char *text)
{
	struct stack *stack = stack_of(text);

	for (size_t i = 0; i + 1 < stack->depth; i++)
		if (g_str_has_suffix(stack->frames[i + 1]->function, "#synchronize"))
			stack->frames[i]->nesting = g_strdup("block in ");
	stack_replace(&wait->stack, stack);
}

static const json_t *tids_in_transaction(const struct scene *scene)
{
	return json_object_get(scene_finding(scene, 0)->evidence, "in_transaction");
}

static bool is_pointed_out(const char *stack)
{
	struct scene *scene = scene_in("ruby", 2, 10);

	stand_at(scene_stick(scene, 1, LOCK_A, 2, 5), stack);
	assert_findings(scene, "long_wait");
	return tids_in_transaction(scene) != NULL;
}

TEST(each_rails_is_recognised)
{
	assert_true(is_pointed_out(WORK RAILS_5_0));
	assert_true(is_pointed_out(WORK RAILS_6));
	assert_true(is_pointed_out(WORK RAILS_8));
}

TEST(a_method_that_is_only_called_transaction_is_none)
{
	assert_false(is_pointed_out(WORK "Bank#transaction < Bank#within_new_transaction"));
}

TEST(a_callback_after_the_end_is_outside)
{
	assert_false(is_pointed_out(WORK COMMITTED RAILS_5_0));
	assert_false(is_pointed_out(WORK COMMITTED RAILS_6));
	assert_false(is_pointed_out(WORK ROLLED_BACK RAILS_8));
	assert_false(is_pointed_out(WORK "~" LEFT_OUT_FRAME " < " RAILS_6));
}

TEST(another_transaction_may_be_open_around_or_inside_such_a_callback)
{
	assert_true(is_pointed_out(WORK ROLLED_BACK RAILS_6 " < " RAILS_6));
	assert_true(is_pointed_out(WORK RAILS_6 " < " COMMITTED RAILS_6));
}

TEST(a_wait_for_the_connection_comes_before_the_transaction)
{
	assert_false(is_pointed_out(LOCKED RAILS_5_0));
}

TEST(only_the_waiters_inside_are_counted)
{
	struct scene *scene = scene_in("ruby", 4, 10);

	stand_at(scene_stick(scene, 1, LOCK_A, 2, 5), WORK RAILS_6);
	scene_stick(scene, 2, LOCK_B, 1, 5);
	stand_at(scene_stick(scene, 3, LOCK_A, 2, 5), WORK RAILS_6);
	assert_findings(scene, "deadlock");
	assert_text(scoped(json_dumps(tids_in_transaction(scene), 0), free), "[101, 103]");
	assert_contains(scene_finding(scene, 0)->summary,
			". 2 stuck threads are inside an ActiveRecord transaction.");
	assert_contains(scene_finding(scene, 0)->advice, "database locks");
}

TEST(a_passing_wait_is_not_stuck)
{
	struct scene *scene = scene_in("ruby", 3, 10);

	scene_stick(scene, 1, LOCK_A, 3, 5);

	struct open_wait *newcomer = scene_stick(scene, 2, LOCK_A, 3, 0.01);

	stand_at(newcomer, WORK RAILS_6);
	newcomer->confirmed = false;
	assert_findings(scene, "long_wait");
	assert_null(tids_in_transaction(scene));
}

#define SEQUEL "+Sequel::Database#_transaction < +Sequel::Database#transaction < Order#pay"
#define PG "+PG::Connection#transaction < Order#pay"
#define HTTP "~IO#wait_readable < +Net::HTTP#request < Gateway#charge < "

TEST(sequels_and_the_drivers_transactions_count_too)
{
	assert_true(is_pointed_out(WORK SEQUEL));
	assert_true(is_pointed_out(WORK PG));
	assert_false(is_pointed_out(WORK "+Sequel::Database#remove_transaction < " SEQUEL));
}

static bool is_holder_pointed_out(const char *stack, enum activity activity)
{
	struct scene *scene = scene_in("ruby", 2, 10);
	struct open_wait *wait = scene_stick(scene, 1, LOCK_A, 2, 5);

	stack_replace(&wait->holder_stack, stack_of(stack));
	wait->holder_activity = activity;
	((struct cost *)array_add(scene_lock(scene, LOCK_A)->holders))->thread = 2;
	for_each_element(struct cost, holder, scene_lock(scene, LOCK_A)->holders)
		stack_replace(&holder->stack, wait->holder_stack);
	assert_findings(scene, "long_wait");
	return tids_in_transaction(scene) != NULL;
}

TEST(a_holder_counts_while_it_waits_for_anything_but_its_own_query)
{
	assert_true(is_holder_pointed_out(HTTP RAILS_5_0, ACTIVITY_IO));
	assert_true(is_holder_pointed_out(HTTP "+PG::Result#each < " PG, ACTIVITY_IO));
	assert_false(is_holder_pointed_out("Order#total < " RAILS_5_0, ACTIVITY_RUNNING));
	assert_false(is_holder_pointed_out("~PG::Connection#exec < Order#save < " PG, ACTIVITY_IO));
	assert_false(is_holder_pointed_out("~IO#wait_readable < +Other::Driver#read < " ADAPTERS
					   "AbstractAdapter#log < Order#save < " RAILS_5_0,
					   ACTIVITY_IO));
}

TEST(a_lock_inside_a_query_is_not_the_query)
{
	assert_true(is_pointed_out("~Monitor#enter < +Logger#add < " ADAPTERS
				   "AbstractAdapter#log < " RAILS_5_0));
}

TEST(brief_waits_inside_transactions_are_pointed_out_together)
{
	struct scene *scene = scene_in("ruby", 2, 10);

	scene_run(scene, 2, 8);
	scene_contend(scene, 1, LOCK_A, 2, "Rates.refresh", 8);
	for_each_element(struct cost, waiter, scene_lock(scene, LOCK_A)->waiters)
		stack_replace(&waiter->stack, stack_of(WORK PG));
	assert_findings(scene, "lock_contention");
	assert_contains(scene_finding(scene, 0)->summary,
			"1 thread waited inside a database transaction.");
}
