/* All that a process state is told. A recording is these events, in their order. */
#pragma once

#include "events.h"
#include "model/lock_probe_result.h"
#include "model/resolved_events.h"

enum process_event_kind {
	THREAD_SEEN,
	THREAD_EXITED,
	PROCESS_EXITED, /* at `time`, which is 0 if the exit itself was not seen */
	/* Ends the threads that the sweep at `time` did not list, in case their exits were lost. */
	THREADS_LISTED,
	/* As it leaves the kernel, so that totals hold even if no resolved events come. */
	THREAD_BLOCKED,
	THREAD_BLOCKED_UNREAD, /* no resolved events are going to explain it */
	PROCESS_RESOLVED,      /* gives the waits their kinds, for good */
	LOCK_PROBED, /* comes after the resolved events that have the samples of those acquisitions
		      */
};

struct thread_seen {
	thread_id id;
	pid_t tid;
	pid_t inner_tid;
	char name[THREAD_NAME_BYTES];
	uint64_t time;
	struct thread_times gained; /* since it was last seen */
};

struct process_event {
	enum process_event_kind kind;
	union {
		struct thread_seen thread;
		uint64_t time;
		struct {
			thread_id thread;
			uint64_t ns;
		} blocked;
		struct resolved_events *resolved;
		struct lock_probe_result news;
	};
};

/* Drops its resolved events, if it has any. */
void process_event_clear(void *event);
