#include "scene.h"

#define POOL LOCK_D
#define HOLD "~Kernel#sleep < Shop#retry@shop.rb:7"

/* Thread 1 has waited for `seconds` of its 10, behind thread 2. */
static struct pool_facts *starve(struct scene *scene, double seconds)
{
	struct server_facts *servers = scene->process->facts.servers = server_facts_new();
	struct pool_facts *pool = array_add(servers->pools);

	pool_facts_init(pool);
	pool->address = POOL;
	pool->size = pool->in_use = 2;
	pool->is_counted = true;
	scene_lock(scene, POOL)->identity.kind = WAIT_POOL;
	scene_contend(scene, 1, POOL, 2, HOLD, seconds);
	scene_run(scene, 1, 10 - seconds);
	scene_wait(scene, 2, WAIT_AWAIT, 10);
	return pool;
}

static void add_use(GArray *activities, thread_id thread, enum frame_activity frame_activity)
{
	activities_add(activities, &(struct thread_activity){thread, stack_of(HOLD),
							     .frame_activity = frame_activity});
}

TEST(it_takes_a_real_share)
{
	struct scene *quiet = scene_new(2, 10), *sick = scene_new(2, 10);

	starve(quiet, 1.9);
	assert_findings(quiet, "");
	starve(sick, 2.1);
	assert_findings(sick, "pool_exhaustion");
	assert_contains(scene_finding(sick, 0)->summary, "a pool of 2 with 2 in use");
}

TEST(or_a_wait_that_does_not_end)
{
	struct scene *scene = scene_new(3, 1000);

	starve(scene, 1);
	scene_stick(scene, 3, POOL, 0, 1.9);
	assert_findings(scene, "");
	scene->options.long_wait_seconds = 0.9;
	assert_findings(scene, "pool_exhaustion");
}

TEST(a_connection_that_is_kept_for_nothing_is_pointed_out)
{
	struct scene *scene = scene_new(2, 10);

	add_use(starve(scene, 8)->uses, 2, FRAME_ACTIVITY_SLEEP);
	assert_findings(scene, "pool_exhaustion");
	assert_contains(scene_finding(scene, 0)->summary,
			"across a sleep, in Shop#retry (shop.rb:7)");
	assert_contains(scene_finding(scene, 0)->advice, "before the sleep");
}

TEST(a_pool_that_was_only_seen_between_bursts_is_not_called_empty)
{
	struct scene *scene = scene_new(2, 10);
	struct pool_facts *pool = starve(scene, 8);

	pool->is_counted = false;
	pool->in_use = 0;
	assert_findings(scene, "pool_exhaustion");
	assert_lacks(scene_finding(scene, 0)->summary, "in use");
	assert_lacks(scene_finding(scene, 0)->advice, "reachable");
}

TEST(waiters_that_queue_for_the_gvl_inside_the_pool_are_its_symptom)
{
	struct scene *scene = scene_new(3, 10);

	starve(scene, 8);
	scene_contend(scene, 3, THE_GVL, 1, HOLD, 9);
	assert_findings(scene, "gvl_contention pool_exhaustion");
	stack_replace(&g_array_index(scene_lock(scene, THE_GVL)->waiters, struct cost, 0).stack,
		      stack_of("~Thread::ConditionVariable#wait < +ConnectionPool#checkout"));
	assert_findings(scene, "pool_exhaustion");
}

TEST(a_connection_of_a_thread_that_has_ended_is_counted)
{
	struct scene *scene = scene_new(2, 10);

	starve(scene, 8)->dead_holders = 1;
	assert_findings(scene, "pool_exhaustion");
	assert_contains(scene_finding(scene, 0)->summary, "have ended still have 1");
}

TEST(holders_that_are_deadlocked_give_only_the_deadlock)
{
	struct scene *scene = scene_new(3, 10);
	struct pool_facts *pool = starve(scene, 8);

	add_use(pool->holders, 2, FRAME_ACTIVITY_LOCK);
	add_use(pool->holders, 3, FRAME_ACTIVITY_LOCK);
	scene_stick(scene, 2, LOCK_A, 3, 8);
	scene_stick(scene, 3, LOCK_B, 2, 8);
	assert_findings(scene, "deadlock");
}
