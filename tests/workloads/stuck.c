/*
 * Four threads wait outside any lock, while the main thread idles.
 *
 *   flock     for a file lock that is never released
 *   pipe      to write to a pipe that nobody reads
 *   connect   for a listener whose queue is full, and give up after 0.7 s
 *   append    to write to the file in STUCK_FILE, whose file system the test freezes
 *
 * The healthy twins:
 *
 *   turns     for a file lock that each keeps for half a second
 *   drained   to write to a pipe that is emptied every second and a half
 *   follower  one thread waits for a file lock, beside a listener with no client
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workload.h"

#define THREADS 4

static char lock_path[64];
static int ends[2];
static char bytes[1 << 16];
static struct sockaddr_in address = {.sin_family = AF_INET};

static NAMED void back_up(void)
{
	int file = open(lock_path, O_RDONLY);

	require(!flock(file, LOCK_EX), "flock");
	sleep_for(0.5);
	close(file);
	sleep_for(0.05);
}

static NAMED void write_log(void)
{
	require(write(ends[1], bytes, sizeof(bytes) / 16) > 0, "write");
	KEEP_FRAME();
}

static NAMED void call_service(void)
{
	struct pollfd connection = {socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), POLLOUT, 0};

	if (connect(connection.fd, (void *)&address, sizeof(address)))
		poll(&connection, 1, 700);
	close(connection.fd);
}

static NAMED void append_record(void)
{
	require(write(ends[1], "x", 1) > 0, "write");
	sleep_for(0.1);
	KEEP_FRAME();
}

static void work(void)
{
	for (;;) {
		if (has_word("pipe") || has_word("drained"))
			write_log();
		else if (has_word("connect"))
			call_service();
		else if (has_word("append"))
			append_record();
		else
			back_up();
	}
}

static void drain(void)
{
	for (;;) {
		sleep_for(1.5);
		require(read(ends[0], bytes, sizeof(bytes)) > 0, "read");
	}
}

static void open_listener(void)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	require(!bind(listener, (void *)&address, sizeof(address)) && !listen(listener, 0) &&
			!getsockname(listener, (void *)&address, &(socklen_t){sizeof(address)}),
		"listen");
	if (has_word("connect"))
		require(!connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address,
				 sizeof(address)),
			"connect");
}

int main(int argc, char **argv)
{
	FILE *lock = tmpfile();

	workload_init(argc, argv, "flock pipe connect append turns drained follower");
	require(lock && !pipe(ends) && (has_word("turns") || !flock(fileno(lock), LOCK_EX)),
		"flock");
	snprintf(lock_path, sizeof(lock_path), "/proc/self/fd/%d", fileno(lock));
	if (has_word("connect") || has_word("follower"))
		open_listener();
	if (has_word("append"))
		ends[1] = open(getenv("STUCK_FILE") ?: "", O_WRONLY | O_CREAT | O_APPEND, 0600);
	if (has_word("drained"))
		spawn("reader", drain);
	spawn_many("worker", has_word("follower") ? 1 : THREADS, work);
	workload_hang(NULL);
}
