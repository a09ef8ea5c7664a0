/* What user space tells the BPF programs, and the counters that they keep for it. */
#pragma once

#include <linux/types.h>

/* Rates that keep no step with a program's timers. */
#define TICK_NS (1000000000ULL / 99)
#define RATE_LIMITED_TICK_NS (1000000000ULL / 49)
#define MAX_PROCESSES 16384
/* The processes that one burst of the futex probe looks at. */
#define MAX_FUTEX_PROBES 8
/* A prime, since images are numbered in strides. Of two in one place, one is swept in full. */
#define BACKED_OFF_PLACES 4093
/* A wait for a lock that is older than this at a sweep wakes its backed-off process. */
#define LASTING_LOCK_WAIT_NS 250000000

/* Each divides the few stacks that are kept. */
enum rate_limit {
	RATE_LIMIT_OFF,
	RATE_LIMIT_USUAL,
	RATE_LIMIT_SHEDDING = 4,
};

#define LOOP_HINTS 64

/* The epoll set of a process's first thread, which BPF has not seen it poll. A sweep takes it. */
struct loop_hint {
	__u32 image;
	__u16 epoll;
	__u16 is_certain; /* else any poll in which the thread blocks takes its place */
};

struct control {
	struct loop_hint loop_hints[LOOP_HINTS]; /* by image */
	__u32 own_pid;
	__u32 epoch;
	/* Makes a sweep look for the pids in `roots`, and for descendants of watched processes. */
	__u32 adopting;
	/* Counts the changes to `runtimes`, so that a native thread need not keep looking there. */
	__u32 runtime_changes;
	__u32 whole_node;
	/* Leaves a new process for a sweep to adopt, so that a short-lived one is never watched. */
	__u32 defers_processes;
	__u64 jiffy_ns;
	__u64 min_age_ns; /* of a process that a sweep adopts */
	/* Keeps only a few stacks a second from each process, and goes with the slower tick. */
	__u32 rate_limit; /* enum rate_limit */
	__u32 searches_lines;
	__u32 logs_spans;
	__u32 counts_cpu_users;
	__u32 futex_images[MAX_FUTEX_PROBES];
	__u32 has_dense_calls; /* set by a burst that slows some program too much */
	/* A sweep leaves out their threads that have not run since it listed them. */
	__u32 backed_off_images[BACKED_OFF_PLACES];
};

struct losses {
	__u64 events;	     /* found the ring buffer full */
	__u64 counters;	     /* found no free slot */
	__u64 threads;	     /* could not be followed */
	__u64 locks;	     /* waits that are in no queue */
	__u64 runtimes;	     /* attempts to set one */
	__u64 gvl_requeues;  /* waiters with no entry */
	__u64 deferred;	     /* processes that started too fast to be followed from their start */
	__u64 lock_requeues; /* waiters with no place, whose lock was seen to be held meanwhile */
};

/* Drives a runtime's BPF code for one process. Only that runtime knows what `layout` holds. */
struct runtime_config {
	__u64 runtime; /* enum runtime_id, from runtimes/ids.h */
	__u64 layout[16];
};
