/* Waits are followed to their root: its finding has the chain, and its methods the blame. */
#include "analyze/keys.h"
#include "report/folding.h"
#include "scene.h"

/* "t1>c_lock t2>b_lock t3". */
static const char *chain_of(const struct finding *finding)
{
	GString *text = g_string_new("");

	for_each_element(const struct hop, hop, finding->chain)
		g_string_append_printf(text, "%s%s%s%s", text->len ? " " : "",
				       hop->actor.thread->name, hop->waits_for.kind ? ">" : "",
				       hop->waits_for.kind ? hop->waits_for.name : "");
	return scoped_text(g_string_free(text, false));
}

static const struct blame *only_blame(const struct finding *finding)
{
	assert_int_equal(finding->blame->len, 1);
	return &g_array_index(finding->blame, struct blame, 0);
}

/* The holder is a victim too: it has locked in `relay`, and waits there. */
static void stick_behind_victim(struct scene *scene, thread_id waiter, remote_addr lock,
				thread_id holder, double age_seconds)
{
	struct open_wait *wait = scene_stick(scene, waiter, lock, holder, age_seconds);
	struct stack *stack = stack_of("~pthread_mutex_lock < relay");

	wait->holder_activity = ACTIVITY_LOCKING;
	stack_replace(&wait->holder_stack, stack);
	stack_replace(&g_array_index(scene_lock(scene, lock)->holders, struct cost, 0).stack,
		      stack);
}

TEST(a_chain_leads_from_the_costliest_waiter_to_the_root_which_gets_all_the_blame)
{
	struct scene *scene = scene_new(4, 10);

	stick_behind_victim(scene, 1, LOCK_C, 2, 9);
	stick_behind_victim(scene, 2, LOCK_B, 3, 7);
	scene_stick(scene, 3, LOCK_A, 4, 5);
	assert_findings(scene, "long_wait");

	const struct finding *finding = scene_finding(scene, 0);

	assert_text(chain_of(finding), "t1>c_lock t2>b_lock t3>a_lock t4");
	assert_text(only_blame(finding)->frame->function, "refresh");
	assert_near(only_blame(finding)->seconds, 21);
	assert_contains(
		scoped_text(describe_chain(finding)),
		"which waits for a_lock, held by \"t4\" (tid 104) in refresh (cache.c:41).");
}

TEST(it_goes_on_past_a_wait_that_is_no_trouble_yet)
{
	struct scene *scene = scene_new(3, 10);

	stick_behind_victim(scene, 1, LOCK_B, 2, 9);
	scene_stick(scene, 2, LOCK_A, 3, 0.3);
	assert_findings(scene, "long_wait");
	assert_text(chain_of(scene_finding(scene, 0)), "t1>b_lock t2>a_lock t3");
	assert_text(names_of(scene_finding(scene, 0)->holders), "t2");
	assert_text(only_blame(scene_finding(scene, 0))->frame->function, "refresh");
}

TEST(a_deadlocks_chain_goes_round_once)
{
	struct scene *scene = scene_new(3, 10);

	scene_stick(scene, 1, LOCK_A, 2, 5);
	scene_stick(scene, 2, LOCK_B, 1, 5);
	scene_stick(scene, 3, LOCK_C, 2, 8);
	assert_findings(scene, "deadlock");
	assert_text(chain_of(scene_finding(scene, 0)), "t3>c_lock t2>b_lock t1>a_lock");
}

static void nest(struct scene *scene, remote_addr outer, remote_addr inner)
{
	scene_lock(scene, outer)->hold_activity = ACTIVITY_LOCKING;
	scene_lock(scene, outer)->inner_lock = inner;
}

TEST(contention_is_followed_through_any_number_of_locks)
{
	struct scene *scene = scene_new(4, 10);

	scene_contend(scene, 1, LOCK_C, 2, "outer", 9);
	scene_contend(scene, 2, LOCK_B, 3, "middle", 6);
	scene_contend(scene, 3, LOCK_A, 4, "rebuild", 3);
	nest(scene, LOCK_C, LOCK_B);
	nest(scene, LOCK_B, LOCK_A);
	assert_findings(scene, "lock_contention");
	assert_text(chain_of(scene_finding(scene, 0)), "t1>c_lock t2>b_lock t3>a_lock t4");
	assert_contains(scene_finding(scene, 0)->summary, "costs others 15 s more");
	assert_text(only_blame(scene_finding(scene, 0))->frame->function, "rebuild");
}

TEST(locks_that_are_each_behind_the_other_are_one_finding)
{
	struct scene *scene = scene_new(2, 10);

	scene_contend(scene, 1, LOCK_A, 2, "transfer", 9);
	scene_contend(scene, 2, LOCK_B, 1, "audit", 6);
	nest(scene, LOCK_A, LOCK_B);
	nest(scene, LOCK_B, LOCK_A);
	assert_findings(scene, "lock_contention");
}

TEST(a_wait_that_is_stuck_now_is_not_excused_by_what_its_lock_usually_waits_for)
{
	struct scene *scene = scene_new(4, 10);

	scene_contend(scene, 1, THE_GVL, 2, "render", 9);
	scene_contend(scene, 3, LOCK_A, 1, "log", 8);
	scene_lock(scene, LOCK_A)->behind_gvl_seconds = 8;
	scene_lock(scene, LOCK_A)->longest_ended_seconds = 1.5;
	assert_findings(scene, "gvl_contention");
	scene_stick(scene, 3, LOCK_A, 4, 2);
	assert_findings(scene, "long_wait gvl_contention");
}

TEST(a_lock_that_its_holder_has_forgotten_is_a_root_whatever_that_waits_for)
{
	struct scene *scene = scene_new(3, 10);

	scene_stick(scene, 1, LOCK_A, 2, 9)->holder.place = PLACE_LEFT;
	scene_stick(scene, 2, LOCK_B, 3, 5);
	assert_findings(scene, "orphaned_lock long_wait");
}

TEST(ten_thousand_threads_in_a_row_are_one_finding_with_a_short_chain)
{
	const thread_id count = 10000;
	struct scene *scene = scene_new(count + 1, 10);

	/* A thousand locks, with ten waiters each. */
	for (thread_id id = 1; id <= count; id++)
		scene_stick(scene, id, (remote_addr)((id + 9) / 10) << 20, (id + 9) / 10 * 10 + 1,
			    5);
	assert_findings(scene, "long_wait");

	const struct finding *finding = scene_finding(scene, 0);

	assert_int_equal(count_threads(finding->waiters), count);
	assert_int_equal(finding->chain->len, MAX_HOPS);
	assert_true(g_str_has_suffix(chain_of(finding), " t10001"));
}

static struct scene *hung_on(remote_addr address, const char *name)
{
	struct scene *scene = scene_new(2, 10);
	struct lock_snapshot *lock = scene_lock(scene, address);

	g_free(lock->identity.name);
	lock->identity.name = g_strdup(name);
	scene_stick(scene, 1, address, 1, 5);
	scene_detect(scene);
	return scene;
}

static uint64_t key_of(const struct scene *scene)
{
	return scene_finding(scene, 0)->key;
}

TEST(a_key_has_no_address_in_it)
{
	assert_int_equal(key_of(hung_on(LOCK_A, "cache")), key_of(hung_on(LOCK_B, "cache")));
	assert_int_equal(key_of(hung_on(LOCK_A, "0xa000")), key_of(hung_on(LOCK_B, "0xb000")));
	assert_int_not_equal(key_of(hung_on(LOCK_A, "cache")), key_of(hung_on(LOCK_A, "index")));
}

TEST(a_key_outlasts_a_change_of_name_and_no_other_hang_takes_it)
{
	struct scene *before = hung_on(LOCK_A, "get"), *renamed = hung_on(LOCK_A, "put");
	struct scene *namesake = hung_on(LOCK_B, "get");

	findings_settle_keys(renamed->findings, before->findings);
	findings_settle_keys(namesake->findings, before->findings);
	assert_int_equal(key_of(renamed), key_of(before));
	assert_int_not_equal(key_of(namesake), key_of(before));
}
