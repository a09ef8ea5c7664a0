/* The exact sums. The kernel adds to one epoch while user space drains the one before. */
#pragma once

#include "cause.h"

enum counter_type {
	COUNTER_WAIT,	    /* by waiter */
	COUNTER_BLAME,	    /* by holder */
	COUNTER_FUTEX,	    /* by caller, while the on-demand probe is armed */
	COUNTER_COLLECTING, /* ticks by a thread that collects garbage; the cause's site says why it
			     does */
};

struct counter_key {
	struct wait_cause cause;
	__u32 image;
	__u32 thread;
	__u32 wait; /* set for a wait whose stack was sampled, or that a sweep saw; else 0 */
	__u16 type;
	__u16 bucket; /* the duration_bucket of the waits that this kernel counter counts as
			 finished */
};

#define DURATION_BUCKETS 9
/* Threads that wake together queue for about this long at most. It is one of the bounds below. */
#define BRIEF_NS 10000000

/* The longest wait in a bucket, for all but the last. A switch, since BPF has it on a hot path. */
static inline __u64 duration_bound_ns(__u16 bucket)
{
	switch (bucket) {
	case 0:
		return 100000;
	case 1:
		return 1000000;
	case 2:
		return BRIEF_NS;
	case 3:
		return 50000000;
	case 4:
		return 250000000;
	case 5:
		return 1000000000;
	case 6:
		return 5000000000;
	default:
		return 30000000000;
	}
}

static inline __u16 duration_bucket(__u64 ns)
{
	__u16 bucket = 0;

	while (bucket < DURATION_BUCKETS - 1 && ns > duration_bound_ns(bucket))
		bucket++;
	return bucket;
}

struct wait_counter {
	__u64 ns;
	__u64 runnable_ns;  /* the part between the wake-up and the CPU */
	__u64 stalled_ns;   /* the part of that spent in long stretches */
	__u64 abandoned_ns; /* the part that no hand-over will account for, as after a timeout */
	__u64 longest_ns;
	__u64 ended; /* blocks */
	/* Whole waits, each of which may span blocks and sweeps, and their whole length. */
	__u64 finished;
	__u64 finished_ns;
};

/* A GIL changes hands every 5 ms, so the length of its waits does not tell a hog from a crowd. */
#define HOG_NS 50000000

struct blame_counter {
	__u64 ns;
	__u64 stalled_ns; /* the part during which the holder lacked a CPU */
	__u64 gvl_ns;	  /* the part during which it lacked the GVL */
	__u64 blocked_ns; /* the part during which it kept the GVL and slept */
	__u64 hogged_ns;  /* or had run for HOG_NS since it last waited for anything else */
	__u64 hand_overs;
};

struct futex_counter {
	__u64 calls;
	__u64 too_short; /* waits that ended before the thread slept */
	__u64 timed_out;
};

union kernel_counter {
	struct wait_counter wait;
	struct blame_counter blame;
	struct futex_counter futex;
};

/* Per epoch; a power of two. */
#define COUNTER_SLOTS 32768

/* An open-addressed table in shared memory. A hash map's look-ups would double a switch's cost. */
struct counter_slot {
	__u64 claim; /* the key's hash; 0 while free */
	struct counter_key key;
	union kernel_counter value;
};

/* Epochs take turns with this many tables. */
#define COUNTER_TABLES 2

struct counter_table {
	struct counter_slot slots[COUNTER_SLOTS];
	__u8 is_used[COUNTER_SLOTS]; /* so that a sweep need not load the other slots */
};

_Static_assert(sizeof(struct counter_table) <= 4 << 20, "Linux 5.15 refuses a larger map value");

/* The locks with waiters are in such a table too. Only the kernel uses it. */
struct lock_state {
	__u64 claim; /* a hash of the lock's process and address; 0 if never used */
	/* Waiters in the low 16 bits; above them, the sum of the times each is blamed up to. */
	__u64 queue;
	__u64 blamed_at;
	__s64 brief_credit_ns; /* earned by brief waits, and lost by long ones */
} __attribute__((aligned(32)));
