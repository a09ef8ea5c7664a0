#include "scene.h"

#define PLAIN "~write < Job#run@job.rb:3"
#define REQUEST "~read < Shop#quote@shop.rb:7 < +Unicorn::HttpServer#process_client"
#define JOB "~read < Hook#perform@hook.rb:4 < +Sidekiq::Processor#process"
#define RELAY                                                               \
	"~read < +Net::HTTPResponse#read_chunked < Feed#relay@feed.rb:9 < " \
	"+Unicorn::HttpServer#process_client"
#define STREAM \
	"~read < +Redis#subscribe < Feed#show@feed.rb:2 < +Unicorn::HttpServer#process_client"

static const struct wait_object FILE_LOCK = {OBJECT_FILE_LOCK, .name = (char *)"/var/lock/a"};
static const struct wait_object ACCEPT_LOCK = {OBJECT_FILE_LOCK, .may_guard_accept = true};
static const struct wait_object FULL_PIPE = {OBJECT_PIPE, .is_output = true};
static const struct wait_object FULL_QUEUE = {OBJECT_QUEUE, .is_output = true};
static const struct wait_object PEER = {OBJECT_SOCKET, .name = (char *)"10.0.0.7:80"};
static const struct wait_object CLIENT = {OBJECT_SOCKET, .is_output = true, .is_client = true};
static const struct wait_object UPLOAD = {OBJECT_SOCKET, (char *)"10.0.0.7:80", .is_output = true};
static const struct wait_object CONNECTION = {OBJECT_SOCKET, (char *)"10.0.0.7:80",
					      (char *)"connect", .is_output = true};
static const struct wait_object EMPTY_PIPE = {OBJECT_PIPE, .is_output = false};
static const struct wait_object CHILD = {OBJECT_CHILD, .name = (char *)"ffmpeg"};

static struct thread_activity *block(struct scene *scene, thread_id thread, const char *stack,
				     const struct wait_object *model, double age_seconds)
{
	GArray **waits = &scene->process->facts.lasting_waits;
	struct wait_object *object = model ? wait_object_new(model) : NULL;

	*waits = *waits ?: activities_new();
	activities_add(*waits,
		       &(struct thread_activity){thread, stack_of(stack), FRAME_ACTIVITY_IO,
						 .age_seconds = age_seconds, .object = object});
	wait_object_unref(object);
	return &g_array_index(*waits, struct thread_activity, (*waits)->len - 1);
}

static const char *findings_of(unsigned int threads, const char *stack,
			       const struct wait_object *object, double age_seconds)
{
	struct scene *scene = scene_new(8, 10);

	for (thread_id id = 1; id <= threads; id++)
		block(scene, id, stack, object, age_seconds);
	return scene_detect(scene);
}

TEST(each_kind_of_wait_is_given_its_time)
{
	static const struct {
		unsigned int threads;
		const char *stack;
		const struct wait_object *object;
		double seconds;
	} cases[] = {{1, PLAIN, &FILE_LOCK, 5},	  {1, PLAIN, &FULL_QUEUE, 120},
		     {2, PLAIN, &FULL_PIPE, 5},	  {1, PLAIN, &FULL_PIPE, 600},
		     {1, REQUEST, &FULL_PIPE, 5}, {3, REQUEST, &UPLOAD, 120},
		     {1, PLAIN, &CONNECTION, 5},  {4, REQUEST, &EMPTY_PIPE, 120},
		     {4, RELAY, &PEER, 120},	  {2, PLAIN, &ACCEPT_LOCK, 5},
		     {1, REQUEST, &PEER, 10},	  {2, REQUEST, &PEER, 5},
		     {1, REQUEST, &CHILD, 10},	  {2, JOB, &PEER, 600},
		     {3, JOB, &PEER, 10}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		assert_text(findings_of(cases[i].threads, cases[i].stack, cases[i].object,
					cases[i].seconds - 0.1),
			    "");
		assert_text(findings_of(cases[i].threads, cases[i].stack, cases[i].object,
					cases[i].seconds + 0.1),
			    "stuck_threads");
	}
}

TEST(slow_clients_streams_long_jobs_and_subscribers_are_never_stuck)
{
	assert_text(findings_of(4, REQUEST, &CLIENT, 1e5), "");
	assert_text(findings_of(4, STREAM, &PEER, 1e5), "");
	assert_text(findings_of(4, JOB, &CHILD, 1e5), "");
	assert_text(findings_of(4, PLAIN, &PEER, 1e5), "");
	assert_text(findings_of(1, PLAIN, &ACCEPT_LOCK, 1e5), "");
}

TEST(a_long_poll_gives_up_by_itself)
{
	struct scene *scene = scene_new(2, 10);
	struct thread_activity *wait = block(scene, 1, REQUEST, NULL, 120);

	wait->frame_activity = FRAME_ACTIVITY_FUTURE;
	assert_findings(scene, "stuck_threads");
	wait->has_timeout = true;
	assert_findings(scene, "");
}

TEST(a_long_poll_may_wait_for_a_future_that_a_timer_completes)
{
	struct scene *scene = scene_new(4, 10);

	for (thread_id id = 1; id <= 3; id++)
		block(scene, id, REQUEST, NULL, 60)->frame_activity = FRAME_ACTIVITY_FUTURE;
	assert_findings(scene, "");
	assert_int_equal(scene_judge(scene)->whole.verdict, VERDICT_UNSURE);
}

static enum verdict verdict_on_read(const char *stack)
{
	struct scene *scene = scene_new(2, 10);

	block(scene, 1, stack, &PEER, 600)->peer = g_strdup(PEER.name);
	scene_detect(scene);
	return scene_judge(scene)->whole.verdict;
}

TEST(a_subscriber_is_idle_unless_it_keeps_a_request)
{
	assert_int_equal(verdict_on_read("~read < +Redis#subscribe < Feed#follow@feed.rb:2"),
			 VERDICT_HEALTHY);
	assert_int_equal(verdict_on_read("~read < +Redis#get < Feed#follow@feed.rb:2"),
			 VERDICT_UNSURE);
	assert_int_equal(verdict_on_read(STREAM), VERDICT_UNSURE);
}

TEST(a_wait_must_be_twice_as_long_as_those_that_end_there)
{
	struct scene *scene = scene_new(2, 10);
	struct thread_activity *wait = block(scene, 1, REQUEST, &PEER, 50);

	wait->usual_seconds = 30;
	assert_findings(scene, "");
	wait->age_seconds = 61;
	assert_findings(scene, "stuck_threads");
}

TEST(a_disk_that_takes_seconds_earns_no_all_clear_though_its_waits_end)
{
	const struct wait_object disk = {OBJECT_FILE, .is_uninterruptible = true};
	struct scene *scene = scene_new(8, 10);
	struct thread_activity *wait = block(scene, 1, PLAIN, &disk, 0.9);

	assert_findings(scene, "");
	assert_int_equal(scene_judge(scene)->whole.verdict, VERDICT_HEALTHY);
	wait->usual_seconds = 2;
	assert_findings(scene, "");
	assert_int_equal(scene_judge(scene)->whole.verdict, VERDICT_UNSURE);
}

TEST(a_thread_at_work_may_be_a_slow_consumer)
{
	struct scene *scene = scene_new(3, 10);

	block(scene, 3, PLAIN, &FULL_QUEUE, 60);

	struct thread_activity *wait = block(scene, 1, PLAIN, &FULL_QUEUE, 60);

	scene_wait(scene, 1, WAIT_AWAIT, 10);
	scene_wait(scene, 3, WAIT_AWAIT, 10);
	assert_findings(scene, "stuck_threads");
	scene_run(scene, 2, 9);
	assert_findings(scene, "");
	wait->age_seconds = 121;
	assert_findings(scene, "stuck_threads");
}

TEST(a_stream_may_wait_for_its_next_event)
{
	struct scene *scene = scene_new(2, 10);
	struct thread_activity *wait = block(scene, 1, REQUEST, NULL, 119);

	wait->frame_activity = FRAME_ACTIVITY_THREAD;
	assert_findings(scene, "");
	wait->age_seconds = 121;
	assert_findings(scene, "stuck_threads");
}

TEST(a_stream_that_has_begun_may_be_silent_for_any_time)
{
	struct scene *scene = scene_new(2, 10);

	block(scene, 1, RELAY, &PEER, 1e5)->may_be_stream = true;
	assert_findings(scene, "");
	assert_int_equal(scene_judge(scene)->whole.verdict, VERDICT_UNSURE);
	assert_text(findings_of(4,
				"~read < +Net::HTTPResponse#read_chunked < Feed#watch@feed.rb:9 < "
				"+Sidekiq::Processor#process",
				&PEER, 1e5),
		    "");
}

TEST(a_lone_thread_that_keeps_timing_out_may_be_a_long_polls_client)
{
	struct scene *scene = scene_new(2, 10);

	block(scene, 1, PLAIN, &PEER, 60)->reconnects = true;
	assert_findings(scene, "");
	block(scene, 2, PLAIN, &PEER, 60)->reconnects = true;
	assert_findings(scene, "stuck_threads");
}

TEST(a_locks_stuck_holder_is_one_finding)
{
	struct scene *scene = scene_new(2, 10);

	block(scene, 2, PLAIN, &FULL_PIPE, 60);
	scene_stick(scene, 1, LOCK_A, 2, 60);
	assert_findings(scene, "long_wait");
}

static struct scene *loop_away(double seconds)
{
	struct scene *scene = scene_new(2, 10);

	costs_add(scene->process->costs[COSTS_AWAY], 1, stack_of(PLAIN), seconds);
	scene_thread(scene, 1)->longest_away_seconds = 0.3;
	return scene;
}

TEST(a_loop_is_blocked_if_it_is_away_for_a_tenth_of_the_time)
{
	assert_findings(loop_away(0.9), "");
	assert_findings(loop_away(1.1), "blocked_event_loop");
}

TEST(a_loop_that_only_receives_may_work_in_batches_unless_one_never_ends)
{
	struct scene *scene = loop_away(9);

	scene->process->facts.unanswered.only_receives = true;
	assert_findings(scene, "");
	assert_int_equal(scene_judge(scene)->whole.verdict, VERDICT_UNSURE);
	scene_thread(scene, 1)->longest_away_seconds = 121;
	assert_findings(scene, "blocked_event_loop");
}

TEST(a_loops_pauses_and_its_running_without_a_tick_do_not_count)
{
	struct scene *paused = loop_away(1.5), *running = loop_away(1.5);

	scene_wait(paused, 1, WAIT_GVL, 1);
	assert_findings(paused, "");
	scene_run(running, 1, 1.5);
	running->process->probes = PROBE_SCHED;
	assert_findings(running, "");
	running->process->probes |= PROBE_TICK;
	assert_findings(running, "blocked_event_loop");
}

/* Each of the first `stuck` of a parent's children waits for the peer. */
static struct scene *forked(unsigned int children, unsigned int stuck, const char *stack,
			    double age_seconds)
{
	struct scene *scene = scene_new(1, 10);

	for (unsigned int i = 0; i < children; i++) {
		scene_add_process(scene, 1);
		scene->process->parent_pid = FIRST_PID;
		scene_thread(scene, 1)->tid = scene->process->pid;
		if (i < stuck)
			block(scene, 1, stack, &PEER, age_seconds)->peer = g_strdup(PEER.name);
	}
	return scene;
}

TEST(forked_workers_are_company_for_each_other)
{
	struct scene *scene = forked(8, 3, JOB, 11);

	assert_findings(scene, "stuck_threads");
	assert_int_equal(scene_finding(scene, 0)->processes->len, 3);
	assert_int_equal(scene_finding(scene, 0)->waiters->len, 3);
	assert_findings(forked(8, 3, JOB, 9), "");
	assert_findings(forked(8, 2, JOB, 500), "");
	assert_findings(forked(8, 2, REQUEST, 6), "stuck_threads");
	assert_findings(forked(3, 3, PLAIN, 1e5), "");
}

TEST(a_parent_with_no_worker_left_is_given_as_long_as_a_thread_pool)
{
	assert_findings(forked(2, 2, JOB, 119), "");
	assert_findings(forked(2, 2, JOB, 121), "stuck_threads");
}

TEST(the_children_of_another_program_are_judged_alone)
{
	struct scene *scene = forked(3, 3, JOB, 200);
	struct process_snapshot *parent = scene->snapshot->processes->pdata[0];

	g_free(parent->facts.name);
	parent->facts.name = g_strdup("bash");
	assert_findings(scene, "");
}

TEST(only_joins_that_lead_back_are_a_deadlock)
{
	struct scene *scene = scene_new(4, 10);

	block(scene, 1, PLAIN, NULL, 5)->joined = 2;
	block(scene, 2, PLAIN, NULL, 5)->joined = 3;
	assert_findings(scene, "");
	block(scene, 3, PLAIN, NULL, 5)->joined = 1;
	scene_stick(scene, 4, LOCK_A, 2, 5);
	assert_findings(scene, "deadlock");
	assert_text(names_of(scene_finding(scene, 0)->waiters), "t1 t2 t3 t4");
}
