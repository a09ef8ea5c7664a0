#include "scene.h"

#define SPRING "+org.springframework.transaction."
#define OPENER SPRING "interceptor.TransactionAspectSupport.invokeWithinTransaction"
#define COMMIT SPRING "support.AbstractPlatformTransactionManager.commit"
#define BEGIN SPRING "support.AbstractPlatformTransactionManager.getTransaction"
#define POOL "+com.zaxxer.hikari.pool.HikariPool.getConnection"

static bool is_pointed_out(const char *waiter)
{
	struct scene *scene = scene_in("jvm", 2, 10);

	stack_replace(&scene_stick(scene, 1, LOCK_A, 2, 8)->stack, stack_of(waiter));
	for_each_element(struct cost, cost, scene_lock(scene, LOCK_A)->waiters)
		stack_replace(&cost->stack, stack_of(waiter));
	assert_findings(scene, "long_wait");
	return json_object_get(scene_finding(scene, 0)->evidence, "in_transaction");
}

TEST(the_program_waits_inside_a_frameworks_transaction)
{
	assert_true(is_pointed_out("Shop.pay < " OPENER " < Shop.serve"));
	assert_true(is_pointed_out("Shop.pay < +org.jdbi.v3.core.Handle.inTransaction"));
	assert_false(is_pointed_out("Shop.pay < Shop.serve"));
}

TEST(but_not_before_it_has_begun_or_once_it_has_ended)
{
	assert_false(is_pointed_out("Shop.route < " BEGIN " < " OPENER " < Shop.serve"));
	assert_false(is_pointed_out("Shop.mail < " COMMIT " < " OPENER " < Shop.serve"));
	assert_true(is_pointed_out("Shop.mail < " COMMIT " < " OPENER " < Shop.pay < " OPENER));
}

TEST(its_own_query_is_what_a_transaction_is_for)
{
	assert_false(is_pointed_out(
		"+org.postgresql.jdbc.PgPreparedStatement.executeUpdate < Shop.pay < " OPENER));
}

TEST(only_an_outer_transaction_is_open_while_it_asks_for_a_connection)
{
	assert_false(is_pointed_out(POOL " < Shop.pay < " OPENER));
	assert_true(is_pointed_out(POOL " < Shop.audit < " OPENER " < Shop.pay < " OPENER));
}
