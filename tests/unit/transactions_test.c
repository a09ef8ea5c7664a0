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
