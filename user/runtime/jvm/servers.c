/* The frames of Java's servers, pools and clients. To add one, see docs/internals/servers.md. */
#include "runtime/jvm/servers.h"

#define CONCURRENT "java.util.concurrent."
#define JETTY "org.eclipse.jetty."
#define TOMCAT "org.apache.tomcat.util.threads."

const struct frame_rule JVM_FRAME_RULES[] = {
	{CONCURRENT "ThreadPoolExecutor$Worker.run", RULE_WORKER,
	 .fields = {"this$0", "corePoolSize", .queue = "workQueue"}},
	{CONCURRENT "ThreadPoolExecutor.runWorker", .role = RULE_TASK},
	{CONCURRENT "ThreadPoolExecutor.getTask", .role = RULE_IDLE},
	{CONCURRENT "FutureTask.runAndReset", .role = RULE_PERIODIC},
	{"java.net.ServerSocket.accept", .role = RULE_IDLE},
	{"java.net.DatagramSocket.receive", .role = RULE_IDLE},
	{"sun.nio.ch.ServerSocketChannelImpl.accept", .role = RULE_IDLE},

	{CONCURRENT "ForkJoinWorkerThread.run", RULE_WORKER,
	 .fields = {"pool", .size = "parallelism mode config"}},
	{CONCURRENT "ForkJoinTask.doExec", .role = RULE_TASK},

	{JETTY "util.thread.QueuedThreadPool$*.run", RULE_WORKER, "Jetty", true,
	 .fields = {"this$0", "_maxThreads", .queue = "_jobs"}},
	{JETTY "util.thread.QueuedThreadPool.runJob", .role = RULE_TASK},
	{JETTY "server.Server.handle*", .role = RULE_REQUEST},
	{JETTY "server.AbstractConnector$Acceptor.run", .role = RULE_SERVICE},
	{JETTY "io.ManagedSelector*.select", .role = RULE_SERVICE},
	{JETTY "util.thread.ReservedThreadExecutor$*.reservedWait", .role = RULE_SERVICE},
	{JETTY "util.thread.ReservedThreadExecutor$*.waitForTask", .role = RULE_SERVICE},

	{TOMCAT "ThreadPoolExecutor$Worker.run", RULE_WORKER, "Tomcat", true,
	 .fields = {"this$0", "corePoolSize", .queue = "workQueue"}},
	{TOMCAT "ThreadPoolExecutor.runWorker", .role = RULE_TASK},
	{TOMCAT "ThreadPoolExecutor.getTask", .role = RULE_IDLE},
	{"org.apache.catalina.connector.CoyoteAdapter.service", RULE_REQUEST,
	 .serves_clients = true},

	{"sun.net.httpserver.ServerImpl$Exchange$LinkHandler.handle", RULE_REQUEST,
	 .serves_clients = true},
	{"j*.servlet.http.HttpServlet.service", RULE_REQUEST, .serves_clients = true},

	/* A thread that has a transaction open is at work, wherever it runs. */
	{"org.springframework.transaction.*.invokeWithinTransaction", .role = RULE_TASK},
	{"org.springframework.transaction.*.TransactionTemplate.execute", .role = RULE_TASK},

	{"com.zaxxer.hikari.pool.HikariPool.getConnection", RULE_CONNECTION, .name = "HikariCP"},
	{"org.apache.*.pool*.impl.Generic*ObjectPool.borrowObject", RULE_CONNECTION,
	 .name = "commons-pool"},
	{"org.apache.http.pool.AbstractConnPool.getPoolEntryBlocking", RULE_CONNECTION,
	 .name = "Apache HttpClient"},
	{"org.apache.hc.client5.http.impl.io.PoolingHttpClientConnectionManager$?.get",
	 RULE_CONNECTION, .name = "Apache HttpClient"},
	{"org.apache.tomcat.jdbc.pool.ConnectionPool.borrowConnection", RULE_CONNECTION,
	 .name = "Tomcat JDBC"},
	{"com.mchange.v2.resourcepool.BasicResourcePool.awaitAvailable", RULE_CONNECTION,
	 .name = "c3p0"},
	{"com.alibaba.druid.pool.DruidDataSource.????Last", RULE_CONNECTION, .name = "Druid"},

	{CONCURRENT "*Future*.get", RULE_CALL, .frame_activity = FRAME_ACTIVITY_FUTURE},
	{CONCURRENT "CompletableFuture.join", RULE_CALL, .frame_activity = FRAME_ACTIVITY_FUTURE},
	{CONCURRENT "ForkJoinTask.join", RULE_CALL, .frame_activity = FRAME_ACTIVITY_FUTURE},
	{CONCURRENT "ForkJoinTask.get", RULE_CALL, .frame_activity = FRAME_ACTIVITY_FUTURE},
	{CONCURRENT "ExecutorCompletionService.take", RULE_CALL,
	 .frame_activity = FRAME_ACTIVITY_FUTURE},
	{"com.google.common.util.concurrent.AbstractFuture*.get", RULE_CALL,
	 .frame_activity = FRAME_ACTIVITY_FUTURE},
	{CONCURRENT "CountDownLatch.await", RULE_CALL, .frame_activity = FRAME_ACTIVITY_LATCH},
	{CONCURRENT "CyclicBarrier.await", RULE_CALL, .frame_activity = FRAME_ACTIVITY_LATCH},
	{CONCURRENT "Phaser.*wait*", RULE_CALL, .frame_activity = FRAME_ACTIVITY_LATCH},
	{CONCURRENT "Semaphore.*cquire*", RULE_CALL, .frame_activity = FRAME_ACTIVITY_LATCH},
	{"sun.net.www.*", RULE_CALL, .frame_activity = FRAME_ACTIVITY_HTTP},
	{"jdk.internal.net.http.HttpClientImpl.send", RULE_CALL,
	 .frame_activity = FRAME_ACTIVITY_HTTP},
	{"org.apache.h*.CloseableHttpClient.execute", RULE_CALL,
	 .frame_activity = FRAME_ACTIVITY_HTTP},
	{"okhttp3.*RealCall.execute", RULE_CALL, .frame_activity = FRAME_ACTIVITY_HTTP},
	{"com.zaxxer.hikari.pool.Proxy*", RULE_CALL, .frame_activity = FRAME_ACTIVITY_QUERY},
	{"com.zaxxer.hikari.pool.HikariProxy*", RULE_CALL, .frame_activity = FRAME_ACTIVITY_QUERY},
	{"org.apache.*.dbcp*.Delegating*", RULE_CALL, .frame_activity = FRAME_ACTIVITY_QUERY},
	{"*.jdbc*Statement*.execute*", RULE_CALL, .frame_activity = FRAME_ACTIVITY_QUERY},
	{"*.jdbc*Connection*.commit", RULE_CALL, .frame_activity = FRAME_ACTIVITY_QUERY},
	{"*.jdbc*ResultSet*.next", RULE_CALL, .frame_activity = FRAME_ACTIVITY_QUERY},

	{"java.*.forEach*", .role = RULE_LOOP},
	{0},
};
