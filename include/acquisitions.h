/* What the lock probe keeps of one thread's acquisitions of a lock whose owner word it watches. */
#pragma once

#include <linux/types.h>

#define MAX_PROBED_PROCESSES 8
#define MAX_PROBED_THREADS 64

struct owner_watch_key {
	__u64 word;
	__u64 tid;
};

struct owner_watch {
	__u64 lock;
	__u64 hits; /* acquisitions and releases */
	__u64 acquisitions;
	__u64 first_acquired_at;
	__u64 last_acquired_at;

	/* To know an acquisition that a runtime undoes and repeats within one call. */
	__u64 write_sp;
	__u64 acquisition_ip; /* 0 after such a repeat */
	__u64 was_undone;
	__u64 is_held;
	__u32 wait;	    /* the thread's latest, at its latest acquisition */
	__u32 follows_wait; /* and that was for this lock */
};
