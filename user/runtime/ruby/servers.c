/* The frames of Ruby's servers, pools and clients. docs/servers.md says how to add one. */
#include "runtime/ruby/servers.h"

#define ADAPTERS "ActiveRecord::ConnectionAdapters::"
#define CONCURRENT_WORKER "Concurrent::RubyThreadPoolExecutor::Worker"

const struct mark RUBY_MARKS[] = {
	{"block* in Puma::ThreadPool#spawn_thread", MARK_WORKER, "Puma", true,
	 .fields = {.size = "@max", .queue = "@todo"}},
	/* With fiber_per_request, this is a request's outermost frame. */
	{"block* in Puma::*FiberPerRequest#handle_request", MARK_WORKER, "Puma", true,
	 .fields = {"@thread_pool", .size = "@max", .queue = "@todo"}},
	{"Puma::*#handle_request", .role = MARK_REQUEST},

	{"Sidekiq::Processor#run", MARK_WORKER, "Sidekiq",
	 .fields = {"@capsule", "@concurrency", .may_lack_pool = true}},
	{"Sidekiq::Processor#fetch", .role = MARK_IDLE},
	{"Sidekiq::Processor#process", .role = MARK_REQUEST},

	/* Active Job's own adapter, Good Job and Solid Queue run on this one. */
	{"block* in " CONCURRENT_WORKER "#create_worker", MARK_WORKER,
	 .fields = {"@pool", "@max_length", .queue = "@queue"}},
	{CONCURRENT_WORKER "#run_task", .role = MARK_TASK},
	{"ActiveJob::Execution#perform_now", .role = MARK_REQUEST},

	{"Unicorn::HttpServer#process_client", .role = MARK_REQUEST},
	{"WEBrick::HTTPServer#service", .role = MARK_REQUEST},

	{ADAPTERS "ConnectionPool#acquire_connection", MARK_CONNECTION, .name = ACTIVE_RECORD},
	{"ConnectionPool#checkout", MARK_CONNECTION, .name = "ConnectionPool"},

	{"Concurrent::Concern::Obligation#wait", MARK_CALL, .doing = DOING_FUTURE},
	{"Concurrent::Promises::*#wait_until_resolved*", MARK_CALL, .doing = DOING_FUTURE},
	{"Concurrent::*CountDownLatch#wait", MARK_CALL, .doing = DOING_LATCH},
	{"Concurrent::CyclicBarrier#wait", MARK_CALL, .doing = DOING_LATCH},
	{"Concurrent::Event#wait", MARK_CALL, .doing = DOING_LATCH},
	{"Concurrent::*Semaphore#*acquire", MARK_CALL, .doing = DOING_LATCH},
	{"Net::HTTP#request", MARK_CALL, .doing = DOING_HTTP},
	{"Net::HTTP#connect", MARK_CALL, .doing = DOING_HTTP},
	{"Excon::Connection#request", MARK_CALL, .doing = DOING_HTTP},
	{"Faraday::Connection#run_request", MARK_CALL, .doing = DOING_HTTP},
	{"HTTP::Client#perform", MARK_CALL, .doing = DOING_HTTP},
	{"HTTPClient#do_request", MARK_CALL, .doing = DOING_HTTP},
	{"Ethon::*#perform", MARK_CALL, .doing = DOING_HTTP},
	{ADAPTERS "AbstractAdapter#log", MARK_CALL, .doing = DOING_QUERY},

	{"Kernel#loop", .role = MARK_LOOP},
	{"IO#each*", .role = MARK_LOOP},
	{0},
};
