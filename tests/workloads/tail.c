/*
 * Times brief requests, beside trouble that arms a probe. Its truth has their latencies.
 *
 *   locks  each request works between system calls, while two other threads contend for a mutex
 *   calls  the same, but it does nothing else
 *   lines  each request counts beside the counter of another thread
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "workload.h"

#define MAX_REQUESTS 1000000

static pthread_mutex_t contended = PTHREAD_MUTEX_INITIALIZER;
static _Alignas(128) long counters[2];
static double latencies[MAX_REQUESTS];

static void contend(void)
{
	while (workload_running()) {
		pthread_mutex_lock(&contended);
		sleep_for(0.020);
		pthread_mutex_unlock(&contended);
		sleep_for(0.002);
	}
}

static void count(long *counter)
{
	for (int i = 0; i < 20000; i++)
		__atomic_add_fetch(counter, 1, __ATOMIC_RELAXED);
}

static void count_beside(void)
{
	while (workload_running())
		count(&counters[1]);
}

static void make_calls(bool is_dense)
{
	for (int i = 0; i < (is_dense ? 2000 : 200); i++) {
		getppid();
		for (double until = is_dense ? 0 : now() + 1.5e-6; !is_dense && now() < until;)
			continue;
	}
}

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
	size_t requests = 0;

	workload_init(argc, argv, "locks calls lines");

	const bool shares_line = has_word("lines"), is_dense = has_word("calls");

	workload_start();
	spawn_many("rival", shares_line ? 1 : 2, shares_line ? count_beside : contend);
	for (; workload_running() && requests < MAX_REQUESTS; sleep_for(0.0005)) {
		double began_at = now();

		if (shares_line)
			count(&counters[0]);
		else
			make_calls(is_dense);
		latencies[requests++] = now() - began_at;
	}
	qsort(latencies, requests, sizeof(*latencies), ascending);
	printf("{\"requests\": %zu, \"p99\": %g, \"p999\": %g}\n", requests,
	       latencies[requests * 99 / 100], latencies[requests * 999 / 1000]);
	return 0;
}
