/*
 * A server that waitwho knows nothing about. Its truth is its address; its clients are the test's.
 *
 *   prefork   three processes accept on one listener, and serve one request for each connection
 *   pool      a thread accepts, and two others do the same
 *   loop      one thread serves all connections from an epoll
 *   threads   a thread for each connection
 *   batches   an epoll is looked at seldom, and nothing is ever answered
 *   starting  the listener is in an epoll, but the loop has yet to begin
 *   held      a master has the listener, and no worker
 *   ipv6, unix  where it listens
 *
 * A request is one byte, which is sent back, and which may ask the server to do something first.
 */
#include <arpa/inet.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/un.h>
#include <unistd.h>

#include "workload.h"

#define PROCESSES 3
#define THREADS 2
#define BACKLOG 4096

static const double SLOW_SECONDS = 0.25, BATCH_SECONDS = 6, LONG_POLL_SECONDS = 300;

enum request {
	HANG = 'h',	 /* read a pipe that nobody writes */
	DEADLOCK = 'd',	 /* take a lock twice */
	FORGET = 'f',	 /* wait for a signal that nobody sends */
	RETRY = 'r',	 /* try again and again, with a short sleep between */
	SLOW = 's',	 /* sleep a little */
	LONG_POLL = 'p', /* never answer, nor read any more */
};

static int listener, poller, silent[2], accepted[2];
static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;

static void listen_somewhere(char *text, size_t room)
{
	struct sockaddr_in ipv4 = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	struct sockaddr_in6 ipv6 = {AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
	struct sockaddr_un local = {.sun_family = AF_UNIX};
	struct sockaddr *address = has_word("unix")   ? (struct sockaddr *)&local
				   : has_word("ipv6") ? (struct sockaddr *)&ipv6
						      : (struct sockaddr *)&ipv4;
	/* With no name, the kernel picks an abstract one. */
	socklen_t size = has_word("unix") ? sizeof(local.sun_family) : sizeof(ipv6);

	size = address->sa_family == AF_INET ? sizeof(ipv4) : size;
	listener = socket(address->sa_family, SOCK_STREAM, 0);
	require(!bind(listener, address, size) && !listen(listener, BACKLOG), "listen");
	size = has_word("unix") ? sizeof(local) : size;
	require(!getsockname(listener, address, &size), "getsockname");
	if (has_word("unix"))
		snprintf(text, room, "@%s", local.sun_path + 1);
	else if (has_word("ipv6"))
		snprintf(text, room, "[::1]:%d", ntohs(ipv6.sin6_port));
	else
		snprintf(text, room, "127.0.0.1:%d", ntohs(ipv4.sin_port));
}

static NAMED void ask_upstream(void)
{
	require(read(silent[0], &(char){0}, 1) == 1, "read");
}

static NAMED void count_stock(void)
{
	pthread_mutex_lock(&stock_lock);
	pthread_mutex_lock(&stock_lock);
	KEEP_FRAME();
}

static NAMED void render_page(void)
{
	sleep_for(SLOW_SECONDS);
	KEEP_FRAME();
}

static NAMED void retry_payment(void)
{
	for (;;)
		sleep_for(0.1);
}

/* Returns the request, or 0 once the client has gone. */
static char serve(int client)
{
	char request;

	if (read(client, &request, 1) != 1)
		return 0;
	if (request == HANG)
		ask_upstream();
	if (request == DEADLOCK)
		count_stock();
	if (request == FORGET)
		queue_pop();
	if (request == RETRY)
		retry_payment();
	if (request == SLOW)
		render_page();
	if (request != LONG_POLL)
		send(client, &request, 1, MSG_NOSIGNAL);
	return request;
}

static int take_accepted(void)
{
	int client;

	require(read(accepted[0], &client, sizeof(client)) == sizeof(client), "read");
	return client;
}

static void serve_accepted(void)
{
	for (;;) {
		int client = take_accepted();

		serve(client);
		close(client);
	}
}

static void serve_connection(void)
{
	int client = take_accepted();

	for (char request; (request = serve(client));)
		if (request == LONG_POLL)
			sleep_for(LONG_POLL_SECONDS);
	close(client);
}

static void hand_out_connections(void)
{
	if (has_word("pool"))
		spawn_many("worker", THREADS, serve_accepted);
	for (;;) {
		int client = accept(listener, NULL, NULL);

		require(write(accepted[1], &client, sizeof(client)) == sizeof(client), "write");
		if (has_word("threads"))
			spawn("connection", serve_connection);
	}
}

static void accept_in_turn(void)
{
	for (;;) {
		int client = accept(listener, NULL, NULL);

		serve(client);
		close(client);
	}
}

static void watch(int descriptor)
{
	require(!epoll_ctl(poller, EPOLL_CTL_ADD, descriptor,
			   &(struct epoll_event){EPOLLIN, {.fd = descriptor}}),
		"epoll_ctl");
}

static void drain(int client)
{
	char data[4096];

	while (recv(client, data, sizeof(data), MSG_DONTWAIT) > 0)
		;
	sleep_for(BATCH_SECONDS);
}

static void run_loop(void)
{
	for (struct epoll_event event;;) {
		if (epoll_wait(poller, &event, 1, -1) != 1)
			continue;
		if (event.data.fd == listener) {
			watch(accept(listener, NULL, NULL));
		} else if (has_word("batches")) {
			drain(event.data.fd);
		} else {
			char request = serve(event.data.fd);

			if (request == LONG_POLL)
				epoll_ctl(poller, EPOLL_CTL_DEL, event.data.fd, NULL);
			if (!request)
				close(event.data.fd);
		}
	}
}

int main(int argc, char **argv)
{
	char address[sizeof(struct sockaddr_un)];

	workload_init(argc, argv, "prefork pool loop threads batches starting held ipv6 unix");
	listen_somewhere(address, sizeof(address));
	require(!pipe(silent) && !pipe(accepted), "pipe");
	if (has_word("loop") || has_word("batches") || has_word("starting")) {
		poller = epoll_create1(0);
		watch(listener);
	}
	workload_start();
	printf("{\"address\": \"%s\"}\n", address);
	fflush(stdout);
	for (int i = 0; i < PROCESSES && has_word("prefork"); i++)
		if (!fork())
			accept_in_turn();
	if (has_word("pool") || has_word("threads"))
		hand_out_connections();
	if (has_word("loop") || has_word("batches"))
		run_loop();
	sleep_for_ever();
}
