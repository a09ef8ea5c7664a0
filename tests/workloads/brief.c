/*
 * Two threads wait for one mutex thousands of times a second, for microseconds each time.
 *
 * The true wait lies between two figures, each up to a tenth off for so brief a wait. The time in
 * the calls includes the futex's own work, and the time off a CPU leaves out a CPU's waking up.
 *
 *   stuck  after two seconds of that, the slower holder never lets go
 */
#include <sched.h>
#include <stdio.h>

#include "workload.h"

static const double SLOW_SECONDS = 90e-6, FAST_SECONDS = 50e-6, PAUSE_SECONDS = 25e-6;
static pthread_mutex_t price_lock;
static double stuck_at;
/* Under the lock. */
static double released_at, in_calls, off_cpu, caused_by_slow, caused_by_fast;

static void spin_for(double seconds)
{
	for (double end = now() + seconds; now() < end;)
		continue;
}

static void hold(bool is_slow)
{
	double asked_at = now();

	pthread_mutex_lock(&price_lock);

	double acquired_at = now();

	in_calls += acquired_at - asked_at;
	if (released_at > asked_at)
		*(is_slow ? &caused_by_fast : &caused_by_slow) += released_at - asked_at;
	spin_for(is_slow ? SLOW_SECONDS : FAST_SECONDS);
	if (is_slow && stuck_at > 0 && acquired_at > stuck_at)
		sleep_for_ever();
	released_at = now();
	pthread_mutex_unlock(&price_lock);
	spin_for(PAUSE_SECONDS);
}

/* On one CPU they would take turns, and hardly ever wait. */
static void take_own_cpu(bool is_slow)
{
	cpu_set_t allowed, own;

	require(!sched_getaffinity(0, sizeof(allowed), &allowed), "sched_getaffinity");
	CPU_ZERO(&own);
	for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &allowed) && seen++ % 2 == is_slow)
			CPU_SET(cpu, &own);
	}
	require(!sched_setaffinity(0, sizeof(own), &own), "sched_setaffinity");
}

static void hold_again_and_again(bool is_slow)
{
	take_own_cpu(is_slow);

	double began_at = now() - thread_cpu_seconds();

	while (workload_running())
		hold(is_slow);

	double seconds = now() - thread_cpu_seconds() - began_at;

	pthread_mutex_lock(&price_lock);
	off_cpu += seconds;
	pthread_mutex_unlock(&price_lock);
}

static NAMED void reprice(void)
{
	hold_again_and_again(true);
}

static NAMED void quote(void)
{
	hold_again_and_again(false);
}

int main(int argc, char **argv)
{
	workload_init(argc, argv, "stuck");
	mutex_init(&price_lock);
	workload_start();
	stuck_at = has_word("stuck") ? now() + 2 : 0;
	spawn("slow", reprice);
	spawn("fast", quote);
	join_all();
	printf("{\"call_seconds\": %.6f, \"off_cpu_seconds\": %.6f, \"slow_share\": %.4f}\n",
	       in_calls, off_cpu, caused_by_slow / (caused_by_slow + caused_by_fast));
	return 0;
}
