/*
 * A server of one thread, in epoll or, with `poll` or `select`, in that call. A child is its
 * client. About twice a second, a request takes 300 ms:
 *
 *   sleeps    in a sleep
 *   computes  on the CPU
 *   nests     in a poll of its own, as Node's execSync does
 *
 * With `behind`, the next request is always there already, so it never blocks in its poll.
 *
 * With `storm`, thousands of requests come in between, and each sleeps for 50 µs.
 *
 * The healthy twins:
 *
 *   brief     every request takes 1 ms
 *   busy      every request computes for 5 ms
 *   pieces    it computes for as long, but polls every 2 ms
 *   outer     it is brief, and waits in a poll of its epoll set
 *   worker    it sleeps as long, but polls only its listener, and takes one client at a time
 */
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workload.h"

#define PIECES 150
static const double SLOW_SECONDS = 0.3;

static int listener, set, client = -1, pieces_left;

static void be_client(const struct sockaddr_in *address)
{
	int connection = -1;
	char byte = 'x';

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	close(listener);
	for (;;) {
		if (connection < 0) {
			connection = socket(AF_INET, SOCK_STREAM, 0);
			require(!connect(connection, address, sizeof(*address)), "connect");
			require(!has_word("behind") || send(connection, "xxxx", 4, 0) > 0, "send");
		}
		require(send(connection, &byte, 1, 0) > 0 && recv(connection, &byte, 1, 0) > 0,
			"ask");
		if (has_word("worker")) {
			close(connection);
			connection = -1;
		}
		if (!has_word("behind") && !has_word("storm"))
			sleep_for(has_word("pieces") ? 0.9 : 0.23);
	}
}

static void watch(int in_set, int descriptor)
{
	require(!epoll_ctl(in_set, EPOLL_CTL_ADD, descriptor,
			   &(struct epoll_event){EPOLLIN, {.fd = descriptor}}),
		"epoll_ctl");
}

static NAMED void run_command(void)
{
	int inner = epoll_create1(0), silent = eventfd(0, 0);

	watch(inner, silent);
	epoll_wait(inner, &(struct epoll_event){0}, 1, (int)(SLOW_SECONDS * 1000));
	close(silent);
	close(inner);
}

static double seconds_to_serve(void)
{
	static double slow_at;

	if (has_word("storm") && (has_word("brief") || now() < slow_at))
		return 50e-6;
	slow_at = now() + 2 * SLOW_SECONDS;
	return has_word("brief") || has_word("outer") ? 0.001 : SLOW_SECONDS;
}

static NAMED void render_page(int connection)
{
	char byte;

	require(recv(connection, &byte, 1, 0) > 0, "recv");

	double seconds = seconds_to_serve();

	if (has_word("computes") && seconds == SLOW_SECONDS)
		compute_for(seconds);
	else if (has_word("busy"))
		compute_for(0.005);
	else if (has_word("nests"))
		run_command();
	else if (has_word("pieces"))
		pieces_left = PIECES;
	else
		sleep_for(seconds);
	require(send(connection, &byte, 1, 0) > 0, "send");
}

/* Returns one that is ready, or -1. */
static NAMED int await_events(int milliseconds)
{
	struct epoll_event event = {.data.fd = -1};
	static struct pollfd both[2];
	static fd_set readable;

	both[0] = (struct pollfd){listener, POLLIN, 0};
	both[1] = (struct pollfd){client, POLLIN, 0};
	if (has_word("poll"))
		return poll(both, 2, milliseconds) <= 0 ? -1 : both[0].revents ? listener : client;
	if (has_word("outer"))
		poll(&(struct pollfd){set, POLLIN, 0}, 1, milliseconds);
	if (!has_word("select")) {
		epoll_wait(set, &event, 1, milliseconds);
		return event.data.fd;
	}
	FD_ZERO(&readable);
	FD_SET(listener, &readable);
	FD_SET(client, &readable);
	select(client + 1, &readable, NULL, NULL, NULL);
	return FD_ISSET(client, &readable) ? client : listener;
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};

	workload_init(
		argc, argv,
		"poll select sleeps computes nests busy behind outer brief pieces worker storm");
	listener = socket(AF_INET, SOCK_STREAM, 0);
	require(!bind(listener, &address, sizeof(address)) && !listen(listener, 8) &&
			!getsockname(listener, &address, &(socklen_t){sizeof(address)}),
		"listen");
	if (!fork())
		be_client(&address);
	set = epoll_create1(0);
	watch(set, listener);
	if (!has_word("worker")) {
		client = accept(listener, NULL, NULL);
		watch(set, client);
	}
	workload_start();
	while (workload_running()) {
		int ready = await_events(pieces_left ? 0 : 1000);

		if (ready == listener) {
			int connection = accept(listener, NULL, NULL);

			render_page(connection);
			close(connection);
		} else if (ready >= 0) {
			render_page(ready);
		} else if (pieces_left) {
			compute_for(SLOW_SECONDS / PIECES);
			pieces_left--;
		}
	}
}
