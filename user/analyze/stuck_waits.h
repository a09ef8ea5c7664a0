/* When a wait that is for no lock or pool has gone on for too long. */
#pragma once

#include "analyze/options.h"

/* In multiples of --long-wait; INFINITY where no age would tell a hang from slow or idle work. */
struct stuck_ages {
	double alone;
	double together; /* for each of `company` or more threads that wait for the same */
	unsigned int company;
};

/* Completes "inside … transaction", if it waits in one for anything but its own query. Else NULL.
 */
const char *transaction_around(const struct process_snapshot *process,
			       const struct thread_activity *wait);

/* A library's call that waits for news, as a subscriber's does. */
bool is_subscribed(const struct stack *stack);

/* `may_have_consumer`: someone may be at work, and may yet take from a full queue or pipe. */
struct stuck_ages stuck_ages_of(const struct process_snapshot *process,
				const struct thread_activity *wait, bool may_have_consumer);

/* It has gone on for so many times --long-wait, and for longer than is usual at its place. */
bool has_outlasted(const struct process_snapshot *process, const struct thread_activity *wait,
		   const struct detect_options *options, double long_waits);

/* Both together, where `company` threads wait for the same. */
bool is_stuck_wait(const struct process_snapshot *process, const struct thread_activity *wait,
		   const struct detect_options *options, unsigned int company);

/* A request or a job waits for a peer that has an address. */
bool keeps_work_for_peer(const struct thread_activity *wait);
/* For a wait that every worker is in, so that no job can start. */
bool has_outlasted_slow_jobs(const struct process_snapshot *process,
			     const struct thread_activity *wait,
			     const struct detect_options *options);
