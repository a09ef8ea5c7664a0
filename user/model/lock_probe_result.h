/* What the lock probe reports beside its samples. */
#pragma once

#include <errno.h>

#include "base/base.h"

enum lock_probe_result_kind {
	ACQUISITIONS_SEEN,    /* every acquisition by one thread was, from `since` until `until` */
	ACQUISITIONS_COUNTED, /* those of one lock were, in one watch */
	ACQUISITIONS_REFUSED,
};

struct lock_probe_result {
	enum lock_probe_result_kind kind;
	uint32_t image;
	remote_addr lock; /* 0 for all */
	pid_t tid;
	uint64_t since;
	uint64_t until;
	double per_second; /* negative if it cannot be told */
	int problem;	   /* an errno */
};

static inline const char *breakpoint_problem_text(int problem)
{
	return problem == ENOSPC ? "a debugger or another profiler has the debug registers"
				 : g_strerror(problem);
}
