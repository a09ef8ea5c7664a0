/*
 * A daemon at rest, with as many threads as SLEEPERS says: a pool that gets a job every second.
 *
 *   timers  each thread wakes by itself, about once a second
 */
#include <semaphore.h>
#include <stdlib.h>

#include "workload.h"

enum {
	STACK_BYTES = 64 * 1024
};

static sem_t jobs;

static void *serve(void *unused)
{
	while (!sem_wait(&jobs))
		sleep_for(0.001);
	return unused;
}

static void *keep_time(void *unused)
{
	for (;;)
		sleep_for(0.5 + (double)(random() % 1000) / 1000);
	return unused;
}

int main(int count, char **arguments)
{
	const char *wanted = getenv("SLEEPERS");
	pthread_attr_t attributes;
	pthread_t thread;

	workload_init(count, arguments, "timers");
	sem_init(&jobs, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	for (long left = wanted ? strtol(wanted, NULL, 10) : 1; left > 1; left--)
		if (pthread_create(&thread, &attributes, has_word("timers") ? keep_time : serve,
				   NULL))
			return 1;
	workload_start();
	while (workload_running()) {
		sem_post(&jobs);
		sleep_for(1);
	}
	return 0;
}
