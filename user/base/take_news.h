/* What the lock probe reports beside its samples. */
#pragma once

#include <errno.h>

#include "base/base.h"

enum take_news_kind {
	TAKES_SEEN,    /* every take by one thread was, from `since` until `until` */
	TAKES_COUNTED, /* those of one lock were, in one watch */
	TAKES_REFUSED,
};

struct take_news {
	enum take_news_kind kind;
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
