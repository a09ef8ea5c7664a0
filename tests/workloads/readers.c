/*
 * Workers queue on a mutex whose holder reads a descriptor. All variants have the same stacks, and
 * only what is read, and what the holder did before, tell an idle pool from a hang.
 *
 * Healthy:
 *   pipe, fifo, eventfd, udp, unix  where the jobs come from; a pipe by default
 *   loaded                          a job arrives now and then, so the lead changes hands
 *   fast                            with `loaded` or `fed`: thousands of jobs a second
 *   fed                             a child process writes the jobs to the pipe
 *   results                         each job's result goes to a second pipe
 * Sick:
 *   child     the holder reads the output of a child that never writes any
 *   unclosed  the holder reads to the end of a child's output, but has kept the end that is written
 *   spawn     each holder starts a slow child, and reads its output
 *   helper    each holder asks one slow child through a pipe, and reads its reply from another
 * Either, for all that can be seen:
 *   unfed     a child process could write jobs to the pipe, and never does
 *   asks      the holder asks through a second pipe, which nobody reads
 *   signals   the holder asks a thread through a semaphore, which soon stops answering
 *   client    with udp: its address is one that a client would have
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload.h"

#define WORKERS 4

static double job_gap_seconds = 0.050;
static double job_seconds = 0.002;

static pthread_mutex_t reader_lock;
static int ends[2];
static int second_pipe[2];
static sem_t asked;

static void write_word(int descriptor)
{
	const uint64_t word = 1;

	require(write(descriptor, &word, sizeof(word)) == sizeof(word), "write");
}

static void read_word(int descriptor)
{
	uint64_t word;

	require(read(descriptor, &word, sizeof(word)) == sizeof(word), "read");
}

static NAMED void submit_jobs(void)
{
	do {
		if (has_word("helper"))
			read_word(second_pipe[0]);
		sleep_for(job_gap_seconds);
		write_word(ends[1]);
	} while (!has_word("spawn"));
}

static NAMED void answer_for_a_while(void)
{
	for (int i = 0; i < WORKERS; i++) {
		sem_wait(&asked);
		write_word(ends[1]);
	}
}

/* Only the child keeps the end that is written. */
static void start_child(void)
{
	require(!pipe(ends), "pipe");
	if (fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (has_word("child") || has_word("unfed"))
			sleep_for_ever();
		if (!has_word("unclosed"))
			submit_jobs();
		_exit(0);
	}
	if (!has_word("unclosed"))
		close(ends[1]);
}

static void open_fifo(void)
{
	char folder[] = "/tmp/readers-XXXXXX";
	int at = open(mkdtemp(folder), O_DIRECTORY);

	require(!mkfifoat(at, "jobs", 0600), "mkfifoat");
	ends[0] = ends[1] = openat(at, "jobs", O_RDWR);
	require(!unlinkat(at, "jobs", 0) && !rmdir(folder), "unlinkat");
}

/* The kernel chooses the port, or the name. */
static void open_datagrams(sa_family_t family)
{
	struct sockaddr_in address = {family, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof(address);

	if (has_word("client"))
		address.sin_addr.s_addr = INADDR_ANY;
	ends[0] = socket(family, SOCK_DGRAM, 0);
	ends[1] = socket(family, SOCK_DGRAM, 0);
	require(!bind(ends[0], (struct sockaddr *)&address,
		      family == AF_UNIX ? sizeof(family) : size),
		"bind");
	require(!getsockname(ends[0], (struct sockaddr *)&address, &size), "getsockname");
	require(!connect(ends[1], (struct sockaddr *)&address, size), "connect");
}

static bool holder_starts_child(void)
{
	return has_word("child") || has_word("unclosed") || has_word("spawn");
}

static void open_source(void)
{
	if (has_word("helper") || has_word("asks") || has_word("results"))
		require(!pipe(second_pipe), "pipe");
	if (has_word("fed") || has_word("unfed") || has_word("helper"))
		start_child();
	else if (has_word("fifo"))
		open_fifo();
	else if (has_word("udp") || has_word("unix"))
		open_datagrams(has_word("udp") ? AF_INET : AF_UNIX);
	else if (has_word("eventfd"))
		ends[0] = ends[1] = eventfd(0, 0);
	else if (!holder_starts_child())
		require(!pipe(ends), "pipe");
}

static NAMED void read_next(void)
{
	pthread_mutex_lock(&reader_lock);
	if (holder_starts_child())
		start_child();
	if (has_word("helper") || has_word("asks"))
		write_word(second_pipe[1]);
	if (has_word("signals"))
		sem_post(&asked);
	read_word(ends[0]);
	if (has_word("spawn"))
		close(ends[0]);
	pthread_mutex_unlock(&reader_lock);
	KEEP_FRAME();
}

/* In a poll of several descriptors, as an event loop would. */
static NAMED void collect_results(void)
{
	struct pollfd watched[] = {{second_pipe[0], POLLIN, 0}, {.fd = -1}, {.fd = -1}};

	while (poll(watched, 3, -1) > 0)
		read_word(second_pipe[0]);
}

static NAMED void serve(void)
{
	for (;;) {
		read_next();
		/* The job itself, long enough for another worker to take the lock. */
		sleep_for(job_seconds);
		if (has_word("results"))
			write_word(second_pipe[1]);
	}
}

int main(int argc, char **argv)
{
	workload_init(argc, argv,
		      "pipe fifo eventfd udp unix loaded fast fed results child unclosed spawn "
		      "helper unfed asks signals client errorcheck");
	if (has_word("spawn"))
		signal(SIGCHLD, SIG_IGN);
	mutex_init(&reader_lock);
	if (has_word("fast"))
		job_gap_seconds = job_seconds = 0.0002;
	open_source();
	if (has_word("signals")) {
		/* So that each worker has had a turn, and none is queued as the answers end. */
		job_seconds = 0.2;
		sem_init(&asked, 0, 0);
		spawn("backend", answer_for_a_while);
	}
	for (int i = 0; i < WORKERS; i++) {
		spawn("worker", serve);
		sleep_for(job_seconds / WORKERS);
	}
	if (has_word("results"))
		spawn("collector", collect_results);
	if (has_word("loaded"))
		spawn("client", submit_jobs);
	workload_hang(&reader_lock);
}
