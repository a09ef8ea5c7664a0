/* A hardware breakpoint in one thread, which the kernel turns off after a number of hits. */
#pragma once

#include "base/base.h"

/* What the target's thread loses to a hit and its sample, in a virtual machine. */
static const double BREAKPOINT_HIT_SECONDS = 20e-6;
/* And waitwho, to open and close one. */
static const double BREAKPOINT_OPEN_SECONDS = 50e-6;

struct breakpoint {
	pid_t tid;
	remote_addr address;
	bool is_on_code; /* else on writes to the word there */
	int hits;
};

/* The errno with which the kernel refuses waitwho a breakpoint in itself; or 0. */
int breakpoint_problem(void);

/*
 * `program` takes the hits, and must return 1 or they do not count. Returns a descriptor, or -1
 * with errno set: to 0 if the thread has ended. It only makes system calls, and waits for a target
 * that is in an exec, which the engine must never do.
 */
int breakpoint_open(const struct breakpoint *breakpoint, int program);
