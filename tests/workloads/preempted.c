/* Preloaded into waitwho: its main thread loses the CPU before every look at the clock. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Over a millisecond, which is the unit of poll's timeout. */
#define STALL_MICROSECONDS 1500

int clock_gettime(clockid_t clock, struct timespec *time)
{
	if (gettid() == getpid())
		usleep(STALL_MICROSECONDS);
	return (int)syscall(SYS_clock_gettime, clock, time);
}
