/* The frames of Ruby's servers, pools and clients. To add one, see docs/internals/servers.md. */
#include "runtime/ruby/servers.h"

#define ADAPTERS "ActiveRecord::ConnectionAdapters::"
#define CONCURRENT_WORKER "Concurrent::RubyThreadPoolExecutor::Worker"

const struct frame_rule RUBY_FRAME_RULES[] = {
	{"block* in Puma::ThreadPool#spawn_thread", RULE_WORKER, "Puma", true,
	 .fields = {.size = "@max", .queue = "@todo"}},
	/* With fiber_per_request, this is a request's outermost frame. */
	{"block* in Puma::*FiberPerRequest#handle_request", RULE_WORKER, "Puma", true,
	 .fields = {"@thread_pool", .size = "@max", .queue = "@todo"}},
	{"Puma::*#handle_request", .role = RULE_REQUEST},

	{"Sidekiq::Processor#run", RULE_WORKER, "Sidekiq",
	 .fields = {"@capsule", "@concurrency", .may_lack_pool = true}},
	{"Sidekiq::Processor#fetch", .role = RULE_IDLE},
	{"Sidekiq::Processor#process", .role = RULE_REQUEST},

	/* Active Job's own adapter, Good Job and Solid Queue run on this one. */
	{"block* in " CONCURRENT_WORKER "#create_worker", RULE_WORKER,
	 .fields = {"@pool", "@max_length", .queue = "@queue"}},
	{CONCURRENT_WORKER "#run_task", .role = RULE_TASK},
	{"ActiveJob::Execution#perform_now", .role = RULE_REQUEST},

	{"Unicorn::HttpServer#process_client", RULE_REQUEST, .serves_clients = true},
	{"WEBrick::HTTPServer#service", RULE_REQUEST, .serves_clients = true},

	/* A thread that has a transaction open is at work, wherever it runs. */
	{ADAPTERS "TransactionManager#within_new_transaction", .role = RULE_TASK},
	{"Sequel::Database#_transaction", .role = RULE_TASK},
	{"PG::Connection#transaction", .role = RULE_TASK},
	{"SQLite3::Database#transaction", .role = RULE_TASK},

	{"Sequel::T*ConnectionPool#acquire", RULE_CONNECTION, .name = "Sequel"},
	{ADAPTERS "ConnectionPool#acquire_connection", RULE_CONNECTION, .name = ACTIVE_RECORD},
	{"ConnectionPool#checkout", RULE_CONNECTION, .name = "ConnectionPool"},

	{"Concurrent::Concern::Obligation#wait", RULE_CALL,
	 .frame_activity = FRAME_ACTIVITY_FUTURE},
	{"Concurrent::Promises::*#wait_until_resolved*", RULE_CALL,
	 .frame_activity = FRAME_ACTIVITY_FUTURE},
	{"Concurrent::*CountDownLatch#wait", RULE_CALL, .frame_activity = FRAME_ACTIVITY_LATCH},
	{"Concurrent::CyclicBarrier#wait", RULE_CALL, .frame_activity = FRAME_ACTIVITY_LATCH},
	{"Concurrent::Event#wait", RULE_CALL, .frame_activity = FRAME_ACTIVITY_LATCH},
	{"Concurrent::*Semaphore#*acquire", RULE_CALL, .frame_activity = FRAME_ACTIVITY_LATCH},
	{"Net::HTTP#request", RULE_CALL, .frame_activity = FRAME_ACTIVITY_HTTP},
	{"Net::HTTP#connect", RULE_CALL, .frame_activity = FRAME_ACTIVITY_HTTP},
	{"Excon::Connection#request", RULE_CALL, .frame_activity = FRAME_ACTIVITY_HTTP},
	{"Faraday::Connection#run_request", RULE_CALL, .frame_activity = FRAME_ACTIVITY_HTTP},
	{"HTTP::Client#perform", RULE_CALL, .frame_activity = FRAME_ACTIVITY_HTTP},
	{"HTTPClient#do_request", RULE_CALL, .frame_activity = FRAME_ACTIVITY_HTTP},
	{"Ethon::*#perform", RULE_CALL, .frame_activity = FRAME_ACTIVITY_HTTP},
	{"Sequel::*#log_connection_yield", RULE_CALL, .frame_activity = FRAME_ACTIVITY_QUERY},
	{"PG::Connection#*exec*", RULE_CALL, .frame_activity = FRAME_ACTIVITY_QUERY},
	{"Mysql2::Client#query", RULE_CALL, .frame_activity = FRAME_ACTIVITY_QUERY},
	{"Trilogy#query", RULE_CALL, .frame_activity = FRAME_ACTIVITY_QUERY},
	{ADAPTERS "AbstractAdapter#log", RULE_CALL, .frame_activity = FRAME_ACTIVITY_QUERY},

	{"Kernel#loop", .role = RULE_LOOP},
	{"IO#each*", .role = RULE_LOOP},
	{0},
};
