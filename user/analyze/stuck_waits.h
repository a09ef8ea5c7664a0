/* When a wait that is for no lock or pool has gone on for too long. */
#pragma once

#include "analyze/options.h"

/* In multiples of --long-wait; INFINITY where no age would tell a hang from slow or idle work. */
struct stuck_ages {
	double alone;
	double together; /* for each of `company` or more threads that wait for the same */
	unsigned int company;
};

/* `has_consumer`: some other thread is at work, and may yet take from a full queue. */
struct stuck_ages stuck_ages_of(const struct process_snapshot *process,
				const struct thread_activity *wait, bool has_consumer,
				const struct detect_options *options);

bool awaits_room(const struct thread_activity *wait);
bool is_in_client_request(const struct thread_activity *wait);
