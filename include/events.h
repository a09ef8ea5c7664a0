/* What the ring buffer and the sweep carry. Times are the kernel's monotonic nanoseconds. */
#pragma once

#include "cause.h"
#include "processor.h"

#define THREAD_NAME_BYTES 16
#define SAMPLE_STACK_BYTES 16384
#define SAMPLE_RUNTIME_BYTES 6400
/* A lock's words, from its slot on: enough for any C library, and no more than a mutex has. */
#define LOCK_BYTES 32

/* Serials are never reused, unlike pids. An exec gives the process a new one. */
struct thread_identity {
	__u32 image;
	__u32 serial;
	__u32 pid; /* in waitwho's pid namespace */
	__u32 tid;
	__u32 inner_tid; /* in the thread's own, as its C library records it in a lock */
};

enum thread_phase {
	PHASE_RUNNING,
	PHASE_RUNNABLE,
	PHASE_BLOCKED,
};

/* Cumulative. Blocked time is in the kernel counters. */
struct thread_times {
	__u64 running_ns;
	__u64 preempted_ns;
	__u64 stalled_ns;  /* the part of preempted_ns spent in long stretches */
	__u64 overflow_ns; /* blocked time that found no free kernel counter, or was skipped */
	__u64 burst_ns;	   /* stalled behind waitwho or its process's brief burst, also on waking */
};

/* A thread's finished calls, as /proc/PID/io has them. Those of the socket interface are not. */
struct io_counts {
	__u64 are_known;
	__u64 bytes_read;
	__u64 reads;
	__u64 writes;
};

/* A shorter handler costs no client much, and the tick could not tell it from several. */
#define MIN_ABSENCE_NS 100000000

#define MIN_UNANSWERED_NS 250000000

enum poll_call {
	POLL_NONE,
	POLL_EPOLL,
	POLL_LIST,  /* poll */
	POLL_SETS,  /* select */
	POLL_TASKS, /* whichever it calls, its runtime tells when it takes another task */
};

/* Of a thread that has blocked in a poll of several descriptors, as an event loop does. */
struct loop_times {
	__u32 poll;	/* enum poll_call */
	__u32 absences; /* that have ended, like the next */
	__u64 away_ns;
	__u64 longest_ns;  /* since the last sweep */
	__u64 open_ns;	   /* only from the sweep */
	__u64 argument;	   /* the call's first */
	__u64 descriptors; /* its second: a count, or the start of a select's set */
};

enum file_lock_type {
	FILE_LOCK_FLOCK,
	FILE_LOCK_POSIX,
	FILE_LOCK_OFD,
};

struct file_lock_request {
	__s64 start;
	__s64 length; /* 0 is to the end */
	__s32 descriptor;
	__u16 type;
	__u16 is_exclusive;
};

/* A standby tries for its leader's lock less often. */
#define MAX_RETRY_GAP_NS 400000000

/* A thread's latest refusals of one file lock, with only sleeps between them. */
struct lock_retries {
	struct file_lock_request request;
	__u64 since; /* 0 once it has the lock */
	__u64 latest;
	__u64 wait; /* the thread's count of blocks then */
};

struct raw_thread_state {
	struct thread_identity who;
	__u32 phase;
	__u64 time;
	__u64 process_start; /* since boot, to tell this process from a later one with its pid */
	struct thread_times times;
	__u64 parent_pid;
	__u64 blocks; /* the kernel's count of its voluntary switches, read before all else */
	char name[THREAD_NAME_BYTES];
	struct loop_times loop;
	/* Its latest wait of MIN_UNANSWERED_NS to read a connection that ended with nothing to
	 * read. */
	__u64 unanswered_wait;
	struct lock_retries retries;
	__u64 has_alarm; /* of its process; only where a chain has led */

	/* Only while blocked. */
	struct wait_cause cause;
	__u32 wait; /* counts this thread's blocks */
	__u32 is_uninterruptible;
	__u64 wait_start;   /* survives timeouts and signals that only restart the wait */
	__u64 silent_since; /* if the waits before it were on its connection, and brought nothing */
	__u64 asked; /* if it reads a TCP connection, 1 more than the bytes sent on that; else 0 */
	__u64 unblamed_ns; /* since the lock last changed hands */
	struct io_counts io;
	struct user_regs regs;
};

enum event_type {
	EVENT_PROCESS_START,
	EVENT_EXEC,
	EVENT_THREAD_EXIT,
	EVENT_PROCESS_EXIT,
	EVENT_SAMPLE,
	EVENT_LINE,
	EVENT_SPAN,
	EVENT_LISTENER,
	EVENT_WAKE_UP, /* has nothing but its type */
};

struct lifecycle_event {
	__u32 type;
	__u32 previous_image; /* of an exec */
	struct raw_thread_state raw_state;
};

enum span_sort {
	SPAN_BLOCK, /* or the part of one that a sweep counts */
	SPAN_PREEMPTED,
	SPAN_HOLD,
};

struct span_event {
	__u32 type;
	__u32 sort;
	__u32 image;
	__u32 thread;
	struct wait_cause cause;
	__u64 start;
	__u64 end;

	/* Only for a block. */
	__u64 woken_at;
	__u32 wait;    /* as in its kernel counter */
	__u32 goes_on; /* the wait began earlier */
};

/* User space cannot read a moving stack, and a lock's holder may never block. */
#define RUNNING_SAMPLE_INTERVAL_NS 250000000

enum sample_reason {
	SAMPLE_WAITER,	  /* as it blocks */
	SAMPLE_HAND_OVER, /* as it wakes a lock's next waiter */
	SAMPLE_GVL_HOLDER,
	SAMPLE_RUNNING,
	SAMPLE_ACQUISITION, /* as it asks for a lock, whether or not that is free */
	SAMPLE_LINE,	    /* for the struct line_event that follows it */
	SAMPLE_COLLECTING,
};

enum hold_block {
	HOLD_NOT_BLOCKED,
	HOLD_MOSTLY_BLOCKED,
	/* For less of it; but BPF may have missed hand-overs, and taken several holds for one. */
	HOLD_ENDED_BLOCKED,
};

struct sample_header {
	__u32 type;
	__u32 reason;
	struct thread_identity who;
	__u32 wait;
	/* A waiter's sample stands for this many waits; a holder's for this much waiting. */
	__u64 weight;
	__u64 time; /* for a hand-over, when the waiting that it settles began */
	__u64 copied_at;
	struct wait_cause cause;
	/* What a holder was blocked on for most of its hold, if `held_while_blocked`. */
	struct wait_cause holder_cause;
	__u32 held_while_blocked; /* enum hold_block */
	__u16 has_lock_bytes;
	__u16 is_away; /* from its poll: blocking, or running for half of MIN_ABSENCE_NS */
	__u8 lock_bytes[LOCK_BYTES];
	struct io_counts io;
	struct user_regs regs;
	__u32 runtime_size;
	__u32 stack_size;
};

/* Any other value but 0 asks for the stack unless the thread waits for one of the runtime's locks.
 */
#define NATIVE_STACK_ALWAYS 2

struct runtime_copy {
	__u32 wants_native_stack;
	__u32 has_no_frames; /* as in a thread that has yet to start */
	__u64 words[SAMPLE_RUNTIME_BYTES / 8 - 1];
};

struct sample_event {
	struct sample_header header;
	struct runtime_copy runtime;
	__u8 stack[SAMPLE_STACK_BYTES];
};
