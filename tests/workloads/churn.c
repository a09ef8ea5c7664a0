/*
 * Healthy, but makes and ends things by the thousand. It makes a fixed number, a few at a time.
 *
 *   forks    processes, every eighth of which runs another program
 *   threads  threads
 *   flood    enough threads to fill the ring buffer, which grows with the CPUs; or as many forks
 *   futexes  waits, each on an address of its own: more than there are kernel counters
 *   steady   it rests between batches, and goes on until time is up
 */
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

enum {
	BATCH = 16,
	USUAL_COUNT = 2000,
	FLOOD_PER_CPU = 16000,
	FLOOD_CPUS = 5,
	WAITS_PER_THREAD = 3000,
	CONTENDED = 2, /* as in a mutex; other waits are not summed by address */
	FUTEX_WAIT_PRIVATE = 128
};

static int words[BATCH * WAITS_PER_THREAD];
static atomic_int next_word;

static void fork_batch(void)
{
	for (int i = 0; i < BATCH; i++) {
		pid_t child = fork();

		require(child >= 0, "fork");
		if (!child && i % 8 == 0)
			execlp("true", "true", NULL);
		if (!child)
			_exit(0);
	}
	for (int status; wait(&status) > 0;)
		require(status == 0, "a child failed");
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void *wait_on_new_words(void *unused)
{
	const struct timespec moment = {.tv_nsec = 200000};

	for (int i = 0; i < WAITS_PER_THREAD; i++) {
		int *word = &words[next_word++];

		*word = CONTENDED;
		syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, CONTENDED, &moment);
	}
	return unused;
}

static void thread_batch(void *(*body)(void *))
{
	pthread_t threads[BATCH];
	pthread_attr_t small;

	/* The C library then reuses the stacks. */
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 64 << 10);
	for (int i = 0; i < BATCH; i++)
		require(!pthread_create(&threads[i], &small, body, NULL), "pthread_create");
	for (int i = 0; i < BATCH; i++)
		pthread_join(threads[i], NULL);
	pthread_attr_destroy(&small);
}

int main(int argc, char **argv)
{
	workload_init(argc, argv, "forks threads flood futexes steady");

	const bool is_steady = has_word("steady");
	const int wanted =
		has_word("flood") ? FLOOD_PER_CPU * MIN(get_nprocs(), FLOOD_CPUS) : USUAL_COUNT;
	int made = 0;

	workload_start();
	if (has_word("futexes"))
		thread_batch(wait_on_new_words);
	for (; workload_running() && (is_steady || made < wanted); made += BATCH) {
		if (has_word("forks"))
			fork_batch();
		if (has_word("threads"))
			thread_batch(do_nothing);
		if (is_steady)
			sleep_for(0.1);
	}
	printf("{\"made\": %d}\n", made);
	return 0;
}
