/*
 * The main thread stays in one system call.
 *
 *   flock    for a file lock that it has itself
 *   reply    for a reply from a silent TCP service
 *   child    for the output of a child that writes none
 *   full     to write to a pipe that nobody reads
 *   pipe     for a pipe of its own, with no other thread
 *   circle   for a job, as do all the other threads
 *
 * Or it keeps coming back:
 *
 *   retry    to poll a silent TCP service, as curl does
 *   deaf     to sleep, with a client in its listener's queue
 *   spin     to a spin lock that it has itself
 *
 * The healthy twins, in which it waits for work:
 *
 *   wake_up  on a pipe of its own, beside a pool
 *   client   on a connection that it has accepted, beside a pool
 *   udp      for a datagram
 *   event    on an eventfd
 *   vacant   asleep, with only itself in its listener's queue
 *   chatty   polling a TCP service that answers
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workload.h"

static char bytes[1 << 20];

static int bound_socket(int type, struct sockaddr_in *address)
{
	int bound = socket(AF_INET, type, 0);

	*address = (struct sockaddr_in){AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	require(!bind(bound, address, sizeof(*address)) &&
			!getsockname(bound, address, &(socklen_t){sizeof(*address)}),
		"bind");
	return bound;
}

static int connection(struct sockaddr_in *address)
{
	int listener = bound_socket(SOCK_STREAM, address), client = socket(AF_INET, SOCK_STREAM, 0);

	require(!listen(listener, 1) && !connect(client, address, sizeof(*address)), "connect");
	return has_word("client") ? accept(listener, NULL, NULL) : client;
}

/* The service is a child, so that this process has no listener. */
static int connection_to_child(struct sockaddr_in *address)
{
	int listener = bound_socket(SOCK_STREAM, address), client = socket(AF_INET, SOCK_STREAM, 0);

	require(!listen(listener, 1), "listen");
	if (!fork()) {
		int served = accept(listener, NULL, NULL);

		prctl(PR_SET_PDEATHSIG, SIGKILL);
		while (!has_word("chatty") || write(served, "x", 1) > 0)
			sleep_for(0.02);
		_exit(0);
	}
	close(listener);
	require(!connect(client, address, sizeof(*address)), "connect");
	return client;
}

/* Its end is closed, so the connection in the queue is as good as another process's. */
static int leave_client(struct sockaddr_in *address)
{
	return close(connection(address));
}

static int locked_file(void)
{
	FILE *held = tmpfile();
	char path[64];

	require(held && !flock(fileno(held), LOCK_EX), "flock");
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(held));
	return open(path, O_RDONLY);
}

static int descriptor_to_await(struct sockaddr_in *address)
{
	int ends[2];

	if (has_word("flock"))
		return locked_file();
	if (has_word("reply") || has_word("client") || has_word("vacant"))
		return connection(address);
	if (has_word("retry") || has_word("chatty"))
		return connection_to_child(address);
	if (has_word("deaf"))
		return leave_client(address);
	if (has_word("udp"))
		return bound_socket(SOCK_DGRAM, address);
	if (has_word("event"))
		return eventfd(0, 0);
	require(!pipe(ends), "pipe");
	if (has_word("child") && !fork())
		sleep_for_ever();
	if (has_word("child"))
		close(ends[1]);
	return ends[has_word("full")];
}

static NAMED void await_it(int descriptor)
{
	struct pollfd both[] = {{eventfd(0, 0), POLLIN, 0}, {descriptor, POLLIN, 0}};
	pthread_spinlock_t lock;

	pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
	while (has_word("spin"))
		pthread_spin_lock(&lock);
	while (has_word("deaf") || has_word("vacant"))
		sleep_for(0.1);
	while (has_word("retry") || has_word("chatty"))
		require(poll(both, 2, 1000) <= 0 || read(descriptor, bytes, 1) > 0, "read");
	if (has_word("circle"))
		queue_pop();
	else if (has_word("flock"))
		flock(descriptor, LOCK_EX);
	else if (has_word("full"))
		require(write(descriptor, bytes, sizeof(bytes)) < 0, "the write ended");
	else
		require(read(descriptor, bytes, sizeof(bytes)) < 0, "the read ended");
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = {0};

	workload_init(argc, argv,
		      "flock reply child full pipe circle retry deaf spin wake_up client udp event "
		      "vacant chatty");

	int descriptor = descriptor_to_await(&address);

	if (!has_word("pipe") && !has_word("udp") && !has_word("event"))
		spawn_many("worker", 2, queue_pop);
	workload_start();
	printf("{\"peer\": \"127.0.0.1:%d\"}\n", ntohs(address.sin_port));
	fflush(stdout);
	alarm(120);
	await_it(descriptor);
	return 1;
}
