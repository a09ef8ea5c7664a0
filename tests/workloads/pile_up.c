/*
 * THREADS threads, from the environment, pile up behind a deadlock: all on one of its locks or,
 * with "chain", each group of four on a lock that a thread of the group before it holds.
 */
#include <stdint.h>
#include <stdlib.h>

#include "workload.h"

enum {
	GROUP = 4,
	STACK_BYTES = 64 * 1024
};

static pthread_mutex_t *locks;
static pthread_barrier_t all_hold_theirs;

/* Threads 0 and GROUP deadlock. */
static NAMED void *transfer(void *argument)
{
	uintptr_t number = (uintptr_t)argument, group = number / GROUP;
	uintptr_t wanted = !group ? 1 : has_word("chain") ? group - 1 : 0;

	if (number % GROUP == 0)
		pthread_mutex_lock(&locks[group]);
	pthread_barrier_wait(&all_hold_theirs);
	pthread_mutex_lock(&locks[wanted]);
	KEEP_FRAME();
	return NULL;
}

int main(int argc, char **argv)
{
	unsigned int threads = (unsigned int)strtoul(getenv("THREADS") ?: "400", NULL, 10);
	pthread_attr_t small;
	pthread_t thread;

	workload_init(argc, argv, "chain");
	locks = calloc(threads / GROUP + 1, sizeof(*locks));
	for (unsigned int i = 0; i <= threads / GROUP; i++)
		mutex_init(&locks[i]);
	pthread_barrier_init(&all_hold_theirs, NULL, threads + 1);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_BYTES);
	for (uintptr_t number = 0; number < threads; number++)
		require(!pthread_create(&thread, &small, transfer, (void *)number),
			"pthread_create");
	pthread_barrier_wait(&all_hold_theirs);
	workload_hang(locks);
}
