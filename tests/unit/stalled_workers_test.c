#include "analyze/past_hangs.h"
#include "scene.h"

#define REQUEST "~IO#wait_readable < Shop#quote@shop.rb:7 < +Puma::Request#handle_request"
#define TASK "~read < App.fetch@App.java:9 < ~java.util.concurrent.ThreadPoolExecutor.runWorker"
#define LOOP "+Client.read < ~java.util.concurrent.ThreadPoolExecutor.runWorker"

static struct thread_pool_facts *stall(struct scene *scene, const char *stack,
				       enum frame_activity frame_activity, double age_seconds)
{
	struct server_facts *servers = scene->process->facts.servers = server_facts_new();
	struct thread_pool_facts *thread_pool = array_add(servers->thread_pools);

	*thread_pool = (struct thread_pool_facts){0x5000, .serves_clients = !strcmp(stack, REQUEST),
						  .workers = activities_new()};
	for (thread_id id = 1; id <= scene->process->threads->len; id++)
		activities_add(thread_pool->workers,
			       &(struct thread_activity){id, stack_of(stack), frame_activity,
							 frame_activity == FRAME_ACTIVITY_SOCKET
								 ? (char *)"10.0.0.7:80"
								 : NULL,
							 .age_seconds = age_seconds});
	return thread_pool;
}

TEST(a_stall_names_the_server_the_peer_and_the_place)
{
	struct scene *scene = scene_new(3, 10);

	stall(scene, REQUEST, FRAME_ACTIVITY_SOCKET, 2.1)->server = "Puma";
	assert_findings(scene, "stalled_workers");
	assert_contains(scene_finding(scene, 0)->summary, "All 3 workers of Puma");
	assert_contains(scene_finding(scene, 0)->summary, "10.0.0.7:80 in Shop#quote (shop.rb:7)");
	assert_text(names_of(scene_finding(scene, 0)->waiters), "t1 t2 t3");
}

TEST(every_worker_must_have_waited_for_twice_the_long_wait)
{
	struct scene *scene = scene_new(3, 10);
	struct thread_pool_facts *thread_pool = stall(scene, REQUEST, FRAME_ACTIVITY_SOCKET, 60);

	g_array_index(thread_pool->workers, struct thread_activity, 1).age_seconds = 1.9;
	assert_findings(scene, "");
	scene->options.long_wait_seconds = 0.9;
	assert_findings(scene, "stalled_workers");
}

TEST(workers_that_get_through_slow_jobs_are_given_longer_unless_clients_wait)
{
	struct scene *scene = scene_new(3, 10);
	struct thread_pool_facts *thread_pool = stall(scene, REQUEST, FRAME_ACTIVITY_SOCKET, 11);

	thread_pool->longest_ended_seconds = 12;
	thread_pool->serves_clients = false;
	assert_findings(scene, "");
	thread_pool->serves_clients = true;
	assert_findings(scene, "stalled_workers");
}

TEST(with_no_client_it_takes_minutes_and_twice_the_slowest_job)
{
	static const struct {
		double age, longest_ended;
		const char *verdict;
	} cases[] = {{7, 0, "unsure"},
		     {7, 8, "healthy"},
		     {119, 8, "unsure"},
		     {121, 8, "trouble"},
		     {121, 100, "healthy"}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct scene *scene = scene_new(3, 10);

		stall(scene, TASK, FRAME_ACTIVITY_SOCKET, cases[i].age)->longest_ended_seconds =
			cases[i].longest_ended;
		scene_detect(scene);
		assert_text(verdict_name(scene_judge(scene)->whole.verdict), cases[i].verdict);
	}
}

TEST(another_finding_does_not_hide_a_stall_that_lacks_proof)
{
	struct scene *scene = scene_new(3, 10);

	stall(scene, TASK, FRAME_ACTIVITY_SOCKET, 7);
	scene_add_process(scene, 2);
	scene_stick(scene, 1, LOCK_A, 2, 5);
	assert_findings(scene, "long_wait");

	const GPtrArray *suspicions = scene_judge(scene)->suspicions;

	assert_int_equal(suspicions->len, 1);
	assert_true(g_str_has_prefix(suspicions->pdata[0], "Pid 4242 may also be stalled. All "));
}

TEST(a_cycle_needs_no_minutes)
{
	struct scene *scene = scene_new(3, 10);

	stall(scene, TASK, FRAME_ACTIVITY_OWN_QUEUE, 2.1)->queued = 3;
	assert_findings(scene, "stalled_workers");
}

TEST(one_slow_job_of_a_lone_worker_is_no_stall)
{
	struct scene *scene = scene_new(1, 10);
	struct thread_pool_facts *thread_pool = stall(scene, REQUEST, FRAME_ACTIVITY_SOCKET, 9);

	thread_pool->queued = 1;
	thread_pool->serves_clients = false;
	assert_findings(scene, "");
	thread_pool->serves_clients = true;
	assert_findings(scene, "stalled_workers");
}

TEST(a_task_that_may_be_meant_to_stay_needs_work_queued_behind_it)
{
	static const struct {
		unsigned int threads;
		const char *stack;
		enum frame_activity frame_activity;
	} cases[] = {{2, LOOP, FRAME_ACTIVITY_SOCKET},
		     {2, TASK, FRAME_ACTIVITY_SLEEP},
		     {1, TASK, FRAME_ACTIVITY_SOCKET}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct scene *scene = scene_new(cases[i].threads, 10);
		struct thread_pool_facts *thread_pool =
			stall(scene, cases[i].stack, cases[i].frame_activity, 600);

		assert_findings(scene, "");
		thread_pool->queued = 1;
		assert_findings(scene, "stalled_workers");
		assert_text(scene_finding(scene, 0)->subject.name, "t");
	}
}

TEST(a_lock_that_explains_the_stall_is_the_one_finding)
{
	struct scene *scene = scene_new(3, 10);

	stall(scene, REQUEST, FRAME_ACTIVITY_LOCK, 5);
	scene_stick(scene, 1, LOCK_A, 3, 5);
	scene_stick(scene, 2, LOCK_A, 3, 5);
	assert_findings(scene, "long_wait");
}

TEST(a_stall_that_ended_during_the_run_is_kept_as_over)
{
	struct scene *scene = scene_new(2, 10);
	g_autoptr(GPtrArray) past = g_ptr_array_new_with_free_func(finding_free);
	g_autoptr(GPtrArray) later = g_ptr_array_new_with_free_func(finding_free);

	stall(scene, REQUEST, FRAME_ACTIVITY_SOCKET, 5);
	assert_findings(scene, "stalled_workers");
	past_hangs_update(past, scene->findings, scene->findings, false);
	assert_int_equal(past->len, 0);
	past_hangs_update(past, scene->findings, later, false);
	assert_int_equal(later->len, 1);
	assert_true(((struct finding *)later->pdata[0])->is_over);
}
