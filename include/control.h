/* What user space tells the BPF programs, and the counters that they keep for it. */
#pragma once

#include <linux/types.h>

/* Rates that keep no step with a program's timers. */
#define TICK_NS (1000000000ULL / 99)
#define RATE_LIMITED_TICK_NS (1000000000ULL / 49)
#define MAX_PROCESSES 16384
/* The processes that one burst of the futex probe looks at. */
#define MAX_FUTEX_PROBES 8
/* A prime, since images are numbered in strides. A process in a full set does not back off. */
#define QUIET_SETS 2039
#define QUIET_SET_SIZE 4
#define SKIPPED_PLACES 1021
/* Of the processes that have started, and that no sweep has adopted. */
#define MAX_NEWBORNS 512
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

/* One that is backed off. A sweep leaves out its threads that have not run since they were listed.
 */
struct quiet_process {
	__u32 image;
	/* The next two are assumed at first, since the process may have blocked just before. */
	__u16 has_listener;
	/* Since the last sweep. */
	__u16 has_lock_wait;
	__u64 busy_ns;
};

/* What is written often comes before the hints, and so shares no cache line with the rest. */
struct control {
	struct quiet_process quiet[QUIET_SETS][QUIET_SET_SIZE]; /* by image */
	__u64 run_ns; /* the programs' own, estimated; it only grows */
	__u32 lists_one_process;
	__u32 has_more_threads; /* there, after the one that the sweep has reached */
	struct loop_hint loop_hints[LOOP_HINTS]; /* by image */
	__u32 own_pid;
	__s32 own_tgid; /* the kernel's own number for that, from the first sweep */
	__u32 epoch;
	/* Makes a sweep look for the pids in `roots`, and for descendants of watched processes. */
	__u32 adopting;
	/* Counts the changes to `runtimes`, so that a thread need not keep looking there. */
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
	/* By image: those whose blocks are only timed until the next sweep, to keep the budget. */
	__u32 skipped_images[SKIPPED_PLACES];
} __attribute__((aligned(64)));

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
