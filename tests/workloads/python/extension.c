/* Called through ctypes.PyDLL, and so with the GIL. It needs no header of Python's. */
#include <time.h>
#include <unistd.h>

void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *thread);

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Sleeps without the GIL. Returns when it began to ask for it again. */
double nap(int microseconds)
{
	void *thread = PyEval_SaveThread();

	usleep(microseconds);

	double woke_at = now();

	PyEval_RestoreThread(thread);
	return woke_at;
}

/* Returns when it ended. */
double crunch(int microseconds)
{
	for (double end = now() + microseconds / 1e6; now() < end;)
		for (volatile int step = 0; step < 10000; step++)
			continue;
	return now();
}

int look_up_host(int microseconds)
{
	return usleep(microseconds) + 1;
}
