#include "scene.h"

#define ASKING "~read < ask_upstream@shop.c:7 < main@shop.c:30"
#define PORT_80 0x80

/* The latest process's threads are all workers, and five clients have waited for half a minute. */
static struct client_queue *queue_up(struct scene *scene, double still_seconds,
				     double blocked_seconds)
{
	struct client_facts *clients = scene->process->facts.clients = client_facts_new();
	struct client_queue *queue = array_add(clients->queues);

	*queue = (struct client_queue){
		QUEUE_UNACCEPTED, g_strdup("0.0.0.0:80"), PORT_80,	 .socket = 1,
		.clients = 5,	  .waited_seconds = 30,	  still_seconds, .is_served = true};
	for (thread_id id = 1; id <= scene->process->threads->len; id++)
		activities_add(clients->workers,
			       &(struct thread_activity){id, stack_of(ASKING), FRAME_ACTIVITY_IO,
							 .age_seconds = blocked_seconds});
	return queue;
}

static void delay(struct scene *scene, double seconds, double delay_seconds, uint64_t moves)
{
	queue_up(scene, 0, 0.1);
	scene->process->facts.client_sums =
		(struct client_sums){seconds, delay_seconds * seconds, 8 * seconds, moves};
}

static json_int_t waiting_clients(const struct scene *scene)
{
	return json_integer_value(
		json_object_get(scene_finding(scene, 0)->evidence, "waiting_clients"));
}

static const char *first_reason(const struct scene *scene)
{
	const GPtrArray *reasons = scene_judge(scene)->whole.reasons;

	return reasons->len ? reasons->pdata[0] : "";
}

TEST(a_queue_that_stands_still_is_a_doubt_and_then_a_stall)
{
	struct scene *scene = scene_new(2, 10);
	struct client_queue *queue = queue_up(scene, 3.9, 3.9);

	assert_findings(scene, "");
	assert_contains(first_reason(scene), "a slow request or a stall");
	queue->still_seconds = 4.1;
	assert_findings(scene, "stalled_workers");
	assert_contains(scene_finding(scene, 0)->summary,
			"5 clients wait on 0.0.0.0:80, the first for at least 30 s");
	assert_contains(scene_finding(scene, 0)->summary, "ask_upstream");
	assert_text(names_of(scene_finding(scene, 0)->waiters), "t1 t2");
}

TEST(in_a_short_run_the_workers_date_the_stall_and_the_clients_do_not)
{
	struct scene *scene = scene_new(2, 2);

	queue_up(scene, 2, 60);
	assert_findings(scene, "stalled_workers");
	scene = scene_new(2, 2);
	queue_up(scene, 2, 2.5);
	assert_findings(scene, "");
}

TEST(a_server_with_slow_requests_is_given_longer_up_to_a_limit)
{
	struct scene *scene = scene_new(1, 20);
	struct client_queue *queue = queue_up(scene, 5, 5);

	queue->longest_still_seconds = 3;
	assert_findings(scene, "");
	queue->longest_still_seconds = 30;
	queue->still_seconds = 10.1;
	assert_findings(scene, "stalled_workers");
}

TEST(data_that_may_be_no_request_is_given_longer)
{
	struct scene *scene = scene_new(1, 20);
	struct client_queue *queue = queue_up(scene, 9, 9);

	queue->kind = QUEUE_AMBIGUOUS;
	assert_findings(scene, "");
	queue->still_seconds = 10.1;
	assert_findings(scene, "stalled_workers");
}

TEST(a_listener_that_was_never_served_or_is_stopped_has_no_stall)
{
	struct scene *scene = scene_new(1, 600);
	struct client_queue *queue = queue_up(scene, 600, 600);

	queue->is_served = false;
	assert_findings(scene, "");
	assert_contains(first_reason(scene), "It is starting");
	queue->is_served = scene->process->is_hidden = true;
	assert_findings(scene, "");
}

TEST(processes_that_share_a_listener_are_one_finding_without_their_master)
{
	struct scene *scene = scene_new(1, 10);

	queue_up(scene, 10, 10)->is_served = false;
	for (int worker = 0; worker < 2; worker++) {
		scene_add_process(scene, 1);
		scene->process->parent_pid = FIRST_PID;
		queue_up(scene, 10, 10);
	}
	assert_findings(scene, "stalled_workers");
	assert_int_equal(scene_finding(scene, 0)->processes->len, 2);
	assert_int_not_equal(scene_finding(scene, 0)->process->pid, FIRST_PID);
	assert_int_equal(waiting_clients(scene), 5);

	/* As with SO_REUSEPORT. */
	scene_add_process(scene, 1);
	queue_up(scene, 10, 10)->socket = 2;
	assert_findings(scene, "stalled_workers");
	assert_int_equal(waiting_clients(scene), 10);

	scene_add_process(scene, 1);
	queue_up(scene, 10, 10)->listener = PORT_80 + 1;
	assert_findings(scene, "stalled_workers stalled_workers");
}

TEST(a_lock_that_holds_up_the_workers_has_the_finding_and_gains_the_clients)
{
	struct scene *scene = scene_new(2, 10);

	queue_up(scene, 10, 10);
	scene_stick(scene, 1, LOCK_A, 2, 10);
	assert_findings(scene, "long_wait");
	assert_int_equal(waiting_clients(scene), 5);
	assert_contains(scene_finding(scene, 0)->summary, "5 clients wait");
}

TEST(a_lock_among_other_threads_hides_no_stall)
{
	struct scene *scene = scene_new(3, 10);

	queue_up(scene, 10, 10);
	g_array_set_size(scene->process->facts.clients->workers, 1);
	scene_stick(scene, 2, LOCK_A, 3, 10);
	assert_findings(scene, "stalled_workers long_wait");
}

TEST(waiting_clients_prove_that_an_executor_has_stalled)
{
	struct scene *scene = scene_new(2, 10);
	struct client_queue *queue = queue_up(scene, 10, 10);
	struct server_facts *servers = scene->process->facts.servers = server_facts_new();

	*(struct thread_pool_facts *)array_add(servers->thread_pools) = (struct thread_pool_facts){
		0x5000, .queued = 5,
		.workers = g_array_ref(scene->process->facts.clients->workers)};
	assert_findings(scene, "stalled_workers");
	assert_contains(scene_finding(scene, 0)->summary, "All 2 workers");
	assert_int_equal(waiting_clients(scene), 5);
	queue->clients = 0;
	assert_findings(scene, "");
}

TEST(saturation_needs_a_real_delay_for_most_of_the_time_and_answers)
{
	const struct {
		double seconds, delay_seconds;
		uint64_t moves;
		const char *findings;
	} cases[] = {{7, 0.25, 3, "saturated_workers"},
		     {5, 3, 5, ""},
		     {10, 0.15, 10, ""},
		     {10, 3, 2, ""}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct scene *scene = scene_new(2, 10);

		delay(scene, cases[i].seconds, cases[i].delay_seconds, cases[i].moves);
		assert_findings(scene, cases[i].findings);
	}
}

TEST(saturation_gives_its_delay_or_adds_it_to_its_cause)
{
	struct scene *scene = scene_new(2, 10);

	delay(scene, 10, 1.5, 10);
	assert_findings(scene, "saturated_workers");
	assert_contains(scene_finding(scene, 0)->summary, "about 1.5 s on 0.0.0.0:80, 8 at a time");
	scene_contend(scene, 1, LOCK_A, 2, "append", 4);
	assert_findings(scene, "lock_contention");
	assert_int_equal(waiting_clients(scene), 8);
}
