#include "model/frame_rules.h"
#include "stacks.h"

#define EXECUTOR                                                \
	" < ~java.util.concurrent.ThreadPoolExecutor.runWorker" \
	" < ~java.util.concurrent.ThreadPoolExecutor$Worker.run"
#define JETTY " < +org.eclipse.jetty.util.thread.QueuedThreadPool"
#define IN_JETTY JETTY ".runJob" JETTY "$Runner.run"

static enum work_kind state_of(const char *text)
{
	return stack_request_state(stack_of(text)).state;
}

TEST(the_innermost_mark_gives_the_state)
{
	assert_int_equal(state_of("App.main"), WORK_NONE);
	assert_int_equal(state_of("App.work" EXECUTOR), WORK_TASK);
	assert_int_equal(state_of("~java.util.concurrent.ThreadPoolExecutor.getTask" EXECUTOR),
			 WORK_IDLE);
	assert_int_equal(state_of("+org.eclipse.jetty.io.ManagedSelector.select" IN_JETTY),
			 WORK_SERVICE);
	assert_int_equal(state_of("App.get < +org.eclipse.jetty.server.Server.handle" IN_JETTY),
			 WORK_REQUEST);
}

TEST(an_acceptor_takes_a_place_in_its_pool)
{
	assert_int_equal(state_of("~sun.nio.ch.ServerSocketChannelImpl.accept" EXECUTOR),
			 WORK_IDLE);
	assert_int_equal(
		state_of("~sun.nio.ch.ServerSocketChannelImpl.accept"
			 " < +org.eclipse.jetty.server.AbstractConnector$Acceptor.run" IN_JETTY),
		WORK_SERVICE);
}

TEST(a_request_that_runs_a_task_itself_is_still_a_request)
{
	assert_int_equal(state_of("App.part < ~java.util.concurrent.ForkJoinTask.doExec < App.get"
				  " < +org.eclipse.jetty.server.Server.handle" IN_JETTY),
			 WORK_REQUEST);
}

TEST(a_task_may_be_endless_if_it_loops_or_is_all_a_librarys)
{
	struct stack *looping = stack_of("App.poll < App.run" EXECUTOR);

	looping->frames[1]->is_in_loop = true;
	assert_int_equal(stack_request_state(looping).state, WORK_LOOP);
	assert_int_equal(state_of("~read < ~java.util.stream.ReferencePipeline$Head.forEach < "
				  "App.run" EXECUTOR),
			 WORK_LOOP);
	assert_int_equal(
		state_of("App.poll < ~java.util.concurrent.FutureTask.runAndReset" EXECUTOR),
		WORK_LOOP);
	assert_int_equal(state_of("+okhttp3.Reader.run" EXECUTOR), WORK_LOOP);
	assert_int_equal(state_of("~IO#read < App#read < ~Kernel#loop < App#run"
				  " < +Concurrent::RubyThreadPoolExecutor::Worker#run_task"),
			 WORK_LOOP);
}

TEST(the_call_is_the_outermost_below_the_programs_own_frame)
{
	const struct stack *stack =
		stack_of("~java.util.concurrent.CompletableFuture.get"
			 " < ~jdk.internal.net.http.HttpClientImpl.send < App.fetch"
			 " < +com.zaxxer.hikari.pool.ProxyStatement.execute");

	assert_int_equal(stack_request_state(stack).call, FRAME_ACTIVITY_HTTP);
}

TEST(the_programs_block_that_opens_a_connection_is_not_waiting_for_one)
{
	assert_non_null(stack_request_state(stack_of("~wait < +ConnectionPool#checkout < App#run"))
				.connection);
	assert_null(stack_request_state(stack_of("~wait < App#connect < +ConnectionPool#checkout"))
			    .connection);
}
