/* The answers that a process may owe, as its TCP connections show. */
#pragma once

#include "base/base.h"

struct unanswered_facts {
	/* Requests that it has read. Only a profile has these, which are 0 if there is none. */
	double oldest_seconds;
	unsigned int since_last_answer; /* on any connection */
	double silent_seconds;		/* since the first of those came */
	GArray *sleepers; /* struct thread_activity, shared, or NULL: they sleep briefly meanwhile
			   */

	bool only_receives; /* its connections are streams, and none has been seen with an answer */
};
