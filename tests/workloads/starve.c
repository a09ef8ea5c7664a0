/*
 * Threads that want more CPU than they get. By default four of them share one CPU.
 *
 *   alone    one unpinned thread, for running under a CPU limit
 *   holder   a lock's holder needs that same CPU; run the default variant beside it
 *   single   one thread on that same CPU; run the variant beside itself
 *   bursts   thirty-two threads on one CPU wake together, for a moment each
 *   rounds   eight threads on one CPU wake together, and keep it busy for half the time
 *   healthy  four threads share one CPU and hardly use it
 */
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>

#include "workload.h"

static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_long starved_microseconds;
static atomic_long lock_wait_microseconds;

static NAMED void crunch(double seconds)
{
	double off_cpu_before = now() - thread_cpu_seconds();

	compute_for(seconds);
	starved_microseconds += (long)((now() - thread_cpu_seconds() - off_cpu_before) * 1e6);
}

static NAMED void busy_loop(void)
{
	while (workload_running())
		crunch(0.010);
}

static NAMED void light_loop(void)
{
	while (workload_running()) {
		crunch(0.0001);
		sleep_for(0.200);
	}
}

static void work_each(double period, double seconds)
{
	while (workload_running()) {
		double periods = now() / period;

		sleep_for(((double)(long)periods + 1 - periods) * period);
		crunch(seconds);
	}
}

static NAMED void burst_loop(void)
{
	work_each(0.025, 0.00005);
}

static NAMED void round_loop(void)
{
	work_each(0.200, 0.012);
}

static NAMED void holder_loop(void)
{
	pin_to_one_cpu();
	/* On Linux this is per thread. It leaves the holder a small part of the CPU. */
	require(!setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 6), "setpriority");
	while (workload_running()) {
		pthread_mutex_lock(&state_lock);
		crunch(0.012);
		pthread_mutex_unlock(&state_lock);
		sleep_for(0.005);
	}
}

static NAMED void waiter_loop(void)
{
	while (workload_running()) {
		double asked_at = now();

		pthread_mutex_lock(&state_lock);
		lock_wait_microseconds += (long)((now() - asked_at) * 1e6);
		pthread_mutex_unlock(&state_lock);
		sleep_for(0.010);
	}
}

int main(int argc, char **argv)
{
	workload_init(argc, argv, "alone holder single bursts rounds healthy");
	workload_start();
	if (has_word("alone")) {
		spawn("busy-1", busy_loop);
	} else if (has_word("holder")) {
		spawn("holder", holder_loop);
		spawn_many("waiter", 3, waiter_loop);
	} else if (has_word("single")) {
		pin_to_one_cpu();
		spawn("busy-1", busy_loop);
	} else if (has_word("bursts")) {
		pin_to_one_cpu();
		/* No niceness keeps every other process off that CPU in the middle of a burst. */
		require(!pthread_setschedparam(pthread_self(), SCHED_FIFO,
					       &(struct sched_param){.sched_priority = 1}),
			"pthread_setschedparam");
		spawn_many("burst", 32, burst_loop);
	} else if (has_word("rounds")) {
		pin_to_one_cpu();
		spawn_many("busy", 8, round_loop);
	} else {
		pin_to_one_cpu();
		spawn_many("busy", 4, has_word("healthy") ? light_loop : busy_loop);
	}
	join_all();
	printf("{\"starved_seconds\": %.6f, \"wait_seconds\": %.6f}\n",
	       (double)starved_microseconds / 1e6, (double)lock_wait_microseconds / 1e6);
	return 0;
}
