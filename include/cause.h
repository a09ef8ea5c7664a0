/* Why a thread is blocked, as far as the kernel can tell. User space gives each cause its kind. */
#pragma once

#include <linux/types.h>

enum cause_class {
	CAUSE_SYSCALL,
	CAUSE_FUTEX,
	CAUSE_PAGE_FAULT,
	CAUSE_STOPPED, /* by a signal, a debugger or the freezer */
	/* The rest come from a runtime's BPF code. */
	CAUSE_RUNTIME_CALL,
	CAUSE_RUNTIME_LOCK,
	CAUSE_GVL,
};

/* The value that a futex wait expects, reduced to the cases that C libraries use for locks. */
enum futex_shape {
	SHAPE_ZERO,
	SHAPE_OTHER,
	/* The rest may be locks. */
	SHAPE_TWO,
	SHAPE_THREE,
	SHAPE_READERS, /* glibc's readers, held back for a waiting writer */
	SHAPE_FLAGGED, /* one of the top two bits says that there are waiters */
	SHAPE_PI,
	SHAPE_GUARD, /* libstdc++'s, of a static variable that is being initialised */
	SHAPE_ONCE,  /* glibc's pthread_once, in progress */
};

enum cause_flag {
	CAUSE_BITSET = 1 << 0,
	CAUSE_SHARED = 1 << 1,
	CAUSE_TIMED = 1 << 2,
	/* What a poll or select watches. With neither flag, several descriptors or a listener. */
	CAUSE_ONE_CONNECTION = 1 << 3,
	CAUSE_NO_DESCRIPTOR = 1 << 4,
	/* From a worker: the block has turned into this wait, at a time that is not known. */
	CAUSE_BEGAN_LATER = 1 << 5,
};

struct wait_cause {
	__u64 address; /* of the lock; 0 if the wait cannot be for one */
	__u64 site;    /* a futex call's program counter, or the runtime's handle for a call */
	__u16 syscall;
	__u8 class;
	__u8 shape;
	__u32 flags;
};

/* The words of one native lock lie in one aligned slot, and are blamed as one. */
static inline __u64 lock_slot(__u64 address)
{
	return address & ~7ULL;
}
