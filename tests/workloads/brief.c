/*
 * Two threads wait for one mutex thousands of times a second, for microseconds each time.
 *
 *   stuck  after two seconds of that, the slower holder never lets go
 */
#include <stdio.h>

#include "workload.h"

static const double SLOW_SECONDS = 90e-6, FAST_SECONDS = 50e-6, PAUSE_SECONDS = 25e-6;
static pthread_mutex_t price_lock;
static double stuck_at;
/* Under the lock. */
static double released_at, waited, caused_by_slow, caused_by_fast;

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

	waited += acquired_at - asked_at;
	if (released_at > asked_at)
		*(is_slow ? &caused_by_fast : &caused_by_slow) += released_at - asked_at;
	spin_for(is_slow ? SLOW_SECONDS : FAST_SECONDS);
	if (is_slow && stuck_at > 0 && acquired_at > stuck_at)
		sleep_for_ever();
	released_at = now();
	pthread_mutex_unlock(&price_lock);
	spin_for(PAUSE_SECONDS);
}

static NAMED void reprice(void)
{
	while (workload_running())
		hold(true);
}

static NAMED void quote(void)
{
	while (workload_running())
		hold(false);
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
	printf("{\"wait_seconds\": %.6f, \"slow_share\": %.4f}\n", waited,
	       caused_by_slow / (caused_by_slow + caused_by_fast));
	return 0;
}
