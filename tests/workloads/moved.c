/*
 * Threads wait for a mutex for ever, and each is moved to another CPU just after it has blocked.
 *
 * From Linux 6.12, one that has had more than its share stays on its run queue for a while, asleep.
 * The load balancer then moves it like any other, which clears the time at which it last ran.
 */
#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "workload.h"

#define WAITERS 8

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_blocking;

static NAMED void post_entry(void)
{
	/* Of this thread alone, for which a moment is then more than its share. */
	require(!setpriority(PRIO_PROCESS, 0, 10), "setpriority");
	compute_for(0.006);
	is_blocking = true;
	pthread_mutex_lock(&ledger_lock);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	cpu_set_t others, own;

	workload_init(argc, argv, "");
	sched_getaffinity(0, sizeof(others), &others);
	pin_to_one_cpu();
	sched_getaffinity(0, sizeof(own), &own);
	if (CPU_COUNT(&others) > 1)
		CPU_XOR(&others, &others, &own);
	pthread_mutex_lock(&ledger_lock);
	for (int i = 0; i < WAITERS; i++) {
		is_blocking = false;

		pthread_t waiter = spawn("waiter", post_entry);

		while (!is_blocking)
			;
		require(!pthread_setaffinity_np(waiter, sizeof(others), &others),
			"moving a thread");
	}
	workload_hang(&ledger_lock);
}
