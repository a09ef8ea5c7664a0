/* Waiters in the function in which their lock's holder waits as if for work. */
#include "state_builder.h"

#define LOCK "~pthread_mutex_lock < exchange < "
#define POLL "~epoll_wait < exchange < "
#define TAKE "~pthread_cond_wait < exchange < "

/* Threads 1 and 3 have waited for `seconds`, behind thread 2, which has waited for `held_seconds`.
 */
static void watch(struct state_builder *builder, const char *waiter, double seconds,
		  const char *holder, double held_seconds)
{
	for (int i = 0; i < 2; i++) {
		builder_see_waiter(builder, 1, 2, waiter, 500 * MS)->age_seconds = seconds;
		builder_see_waiter(builder, 3, 2, waiter, 500 * MS)->age_seconds = seconds;
		builder_see(builder, 2, ACTIVITY_WAITING_FOR_WORK, holder)->age_seconds =
			held_seconds;
		builder_sweep(builder, 500 * MS);
	}
}

static const char *judge_last(struct state_builder *builder, const char *waiter, double seconds,
			      const char *holder, double held_seconds)
{
	watch(builder, waiter, seconds, holder, held_seconds);

	const struct process_snapshot *process = builder_snapshot(builder);

	if (find_open_wait(process, 1))
		return "stuck";
	return g_array_index(process->idle_pools, struct idle_pool, 0).is_in_doubt ? "unsure"
										   : "idle";
}

#define JUDGE(...) judge_last(builder_new(), __VA_ARGS__)

TEST(another_caller_is_shut_out_by_a_long_poll)
{
	assert_text(JUDGE(LOCK "ping", 5, POLL "serve", 5), "stuck");
	assert_text(JUDGE(LOCK "ping", 1, POLL "serve", 5), "unsure");
	assert_text(JUDGE(LOCK "ping", 0.9, POLL "serve", 1), "idle");
	assert_text(JUDGE(LOCK "serve", 5, POLL "serve", 5), "idle");
}

TEST(unless_it_has_led_too)
{
	struct state_builder *builder = builder_new();

	watch(builder, LOCK "serve", 1, POLL "ping", 1);
	assert_text(judge_last(builder, LOCK "ping", 5, POLL "serve", 5), "idle");
}

TEST(another_caller_may_want_the_same_queue_and_surely_the_same_listener)
{
	assert_text(JUDGE(LOCK "ping", 5, TAKE "serve", 5), "unsure");
	assert_text(JUDGE(LOCK "ping", 5, "~accept < exchange < serve", 5), "idle");
}

TEST(workers_that_came_well_after_their_only_leader_may_be_stuck)
{
	assert_text(JUDGE(LOCK "serve", 4, TAKE "serve", 5), "unsure");
	assert_text(JUDGE(LOCK "serve", 4.9, TAKE "serve", 5), "idle");
	assert_text(JUDGE(LOCK "serve", 6, TAKE "serve", 5), "idle");
}

#define RUBY_LOCK "~Thread::Mutex#synchronize < Line#ask@line.rb:3 < "
#define RUBY_POP "~Thread::Queue#pop < Line#ask@line.rb:4 < "

TEST(a_thread_that_is_in_no_loop_is_no_worker)
{
	assert_text(JUDGE(RUBY_LOCK "call@app.rb:1", 5, RUBY_POP "call@app.rb:1", 5), "stuck");
	assert_text(JUDGE(RUBY_LOCK "call@app.rb:1 < ~Integer#times < run@app.rb:9", 5,
			  RUBY_POP "call@app.rb:1 < ~Integer#times < run@app.rb:9", 5),
		    "idle");
}

TEST(a_holder_that_the_runtime_has_called_back_is_no_leader)
{
	assert_text(JUDGE("~Map.computeIfAbsent < price", 5,
			  "~Queue.take < load < ~Map.computeIfAbsent < price", 5),
		    "stuck");
}
