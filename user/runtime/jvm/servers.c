/* The frames of Java's servers, pools and clients. docs/servers.md says how to add one. */
#include "runtime/jvm/servers.h"

#define CONCURRENT "java.util.concurrent."
#define JETTY "org.eclipse.jetty."
#define TOMCAT "org.apache.tomcat.util.threads."

const struct mark JVM_MARKS[] = {
	{CONCURRENT "ThreadPoolExecutor$Worker.run", MARK_WORKER,
	 .fields = {"this$0", "corePoolSize", .queue = "workQueue"}},
	{CONCURRENT "ThreadPoolExecutor.runWorker", .role = MARK_TASK},
	{CONCURRENT "ThreadPoolExecutor.getTask", .role = MARK_IDLE},
	{CONCURRENT "FutureTask.runAndReset", .role = MARK_PERIODIC},
	{"java.net.ServerSocket.accept", .role = MARK_IDLE},
	{"java.net.DatagramSocket.receive", .role = MARK_IDLE},
	{"sun.nio.ch.ServerSocketChannelImpl.accept", .role = MARK_IDLE},

	{CONCURRENT "ForkJoinWorkerThread.run", MARK_WORKER,
	 .fields = {"pool", .size = "parallelism mode config"}},
	{CONCURRENT "ForkJoinTask.doExec", .role = MARK_TASK},

	{JETTY "util.thread.QueuedThreadPool$*.run", MARK_WORKER, "Jetty", true,
	 .fields = {"this$0", "_maxThreads", .queue = "_jobs"}},
	{JETTY "util.thread.QueuedThreadPool.runJob", .role = MARK_TASK},
	{JETTY "server.Server.handle*", .role = MARK_REQUEST},
	{JETTY "server.AbstractConnector$Acceptor.run", .role = MARK_SERVICE},
	{JETTY "io.ManagedSelector*.select", .role = MARK_SERVICE},
	{JETTY "util.thread.ReservedThreadExecutor$*.reservedWait", .role = MARK_SERVICE},
	{JETTY "util.thread.ReservedThreadExecutor$*.waitForTask", .role = MARK_SERVICE},

	{TOMCAT "ThreadPoolExecutor$Worker.run", MARK_WORKER, "Tomcat", true,
	 .fields = {"this$0", "corePoolSize", .queue = "workQueue"}},
	{TOMCAT "ThreadPoolExecutor.runWorker", .role = MARK_TASK},
	{TOMCAT "ThreadPoolExecutor.getTask", .role = MARK_IDLE},
	{"org.apache.catalina.connector.CoyoteAdapter.service", MARK_REQUEST,
	 .serves_clients = true},

	{"sun.net.httpserver.ServerImpl$Exchange$LinkHandler.handle", MARK_REQUEST,
	 .serves_clients = true},
	{"j*.servlet.http.HttpServlet.service", MARK_REQUEST, .serves_clients = true},

	{"com.zaxxer.hikari.pool.HikariPool.getConnection", MARK_CONNECTION, .name = "HikariCP"},

	{CONCURRENT "*Future*.get", MARK_CALL, .doing = DOING_FUTURE},
	{CONCURRENT "CompletableFuture.join", MARK_CALL, .doing = DOING_FUTURE},
	{CONCURRENT "ForkJoinTask.join", MARK_CALL, .doing = DOING_FUTURE},
	{CONCURRENT "ForkJoinTask.get", MARK_CALL, .doing = DOING_FUTURE},
	{CONCURRENT "ExecutorCompletionService.take", MARK_CALL, .doing = DOING_FUTURE},
	{"com.google.common.util.concurrent.AbstractFuture*.get", MARK_CALL, .doing = DOING_FUTURE},
	{CONCURRENT "CountDownLatch.await", MARK_CALL, .doing = DOING_LATCH},
	{CONCURRENT "CyclicBarrier.await", MARK_CALL, .doing = DOING_LATCH},
	{CONCURRENT "Phaser.*wait*", MARK_CALL, .doing = DOING_LATCH},
	{CONCURRENT "Semaphore.*cquire*", MARK_CALL, .doing = DOING_LATCH},
	{"sun.net.www.*", MARK_CALL, .doing = DOING_HTTP},
	{"jdk.internal.net.http.HttpClientImpl.send", MARK_CALL, .doing = DOING_HTTP},
	{"org.apache.h*.CloseableHttpClient.execute", MARK_CALL, .doing = DOING_HTTP},
	{"okhttp3.*RealCall.execute", MARK_CALL, .doing = DOING_HTTP},
	{"com.zaxxer.hikari.pool.Proxy*", MARK_CALL, .doing = DOING_QUERY},
	{"com.zaxxer.hikari.pool.HikariProxy*", MARK_CALL, .doing = DOING_QUERY},

	{"java.*.forEach*", .role = MARK_LOOP},
	{0},
};
