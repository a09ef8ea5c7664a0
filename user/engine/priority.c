#include "engine/priority.h"

#include <sched.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A thread with a shorter slice has the earlier deadline. The usual one is at most 3 ms. */
#define SLICE_NS 10000000

/* The kernel's struct sched_attr, whose header clashes with glibc's before 2.41. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime, deadline, period;
};

void give_way_to_targets(void)
{
	struct scheduling own;

	if (syscall(SYS_sched_getattr, 0, &own, sizeof(own), 0) || own.policy != SCHED_OTHER)
		return;
	own.policy = SCHED_BATCH;
	own.runtime = SLICE_NS;
	syscall(SYS_sched_setattr, 0, &own, 0);
}
