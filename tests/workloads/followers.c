/*
 * Leader and followers: workers queue on a mutex whose holder waits for work. It looks like a
 * hang, or like contention, and is how many healthy servers idle.
 *
 *   accept, epoll, poll, queue  where the leader waits; a work queue by default
 *   connection                  or it reads its jobs from one, on which it sends nothing
 *     subscribed                but for one request at the start
 *     asks                      not healthy: it asks for each, and the answer is slow
 *   loaded                      a job arrives now and then, so the lead changes hands
 *   later                       not healthy: after the gate, a leader hangs with the lock
 *   errorcheck                  the mutex's type
 *   pshared                     the queue's condition variable is process-shared
 */
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workload.h"

static pthread_mutex_t leader_lock;
static struct sockaddr_in address = {.sin_family = AF_INET};
static int listener;
static int poller;
static int connection, feeder;

static void listen_on_loopback(void)
{
	struct epoll_event event = {.events = EPOLLIN};
	socklen_t size = sizeof(address);

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	listener = socket(AF_INET, SOCK_STREAM, 0);
	require(!bind(listener, (struct sockaddr *)&address, size), "bind");
	require(!getsockname(listener, (struct sockaddr *)&address, &size), "getsockname");
	require(!listen(listener, 16), "listen");
	poller = epoll_create1(0);
	require(!epoll_ctl(poller, EPOLL_CTL_ADD, listener, &event), "epoll_ctl");
}

static bool uses_sockets(void)
{
	return has_word("accept") || has_word("epoll") || has_word("poll");
}

static void connect_to_feeder(void)
{
	listen_on_loopback();
	connection = socket(AF_INET, SOCK_STREAM, 0);
	require(!connect(connection, (struct sockaddr *)&address, sizeof(address)), "connect");
	feeder = accept(listener, NULL, NULL);
	if (has_word("subscribed"))
		require(send(connection, "?", 1, 0) == 1, "send");
}

static NAMED void next_job(void)
{
	struct epoll_event event;

	pthread_mutex_lock(&leader_lock);
	if (has_word("epoll"))
		epoll_wait(poller, &event, 1, -1);
	if (has_word("poll"))
		poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, -1);
	if (has_word("asks"))
		require(send(connection, "?", 1, 0) == 1, "send");
	if (uses_sockets())
		close(accept(listener, NULL, NULL));
	else if (has_word("connection"))
		require(recv(connection, &(char){0}, 1, 0) == 1, "recv");
	else
		queue_pop();
	if (has_word("later"))
		sleep_for_ever();
	pthread_mutex_unlock(&leader_lock);
	KEEP_FRAME();
}

static NAMED void serve_jobs(void)
{
	for (;;) {
		next_job();
		/* The job itself, long enough for a follower to take the lead. */
		sleep_for(0.002);
	}
}

static void connect_once(void)
{
	int client = socket(AF_INET, SOCK_STREAM, 0);

	require(!connect(client, (struct sockaddr *)&address, sizeof(address)), "connect");
	close(client);
}

static NAMED void submit_jobs(void)
{
	for (;;) {
		sleep_for(0.050);
		if (uses_sockets())
			connect_once();
		else if (has_word("connection"))
			require(send(feeder, ".", 1, 0) == 1, "send");
		else
			queue_push();
	}
}

int main(int argc, char **argv)
{
	workload_init(argc, argv,
		      "accept epoll poll queue connection subscribed asks loaded later errorcheck "
		      "pshared");
	if (has_word("pshared"))
		queue_share();
	mutex_init(&leader_lock);
	if (uses_sockets())
		listen_on_loopback();
	if (has_word("connection"))
		connect_to_feeder();

	spawn_many("worker", 4, serve_jobs);
	if (has_word("loaded"))
		spawn("client", submit_jobs);
	if (has_word("later")) {
		workload_start();
		queue_push();
	}
	workload_hang(&leader_lock);
}
