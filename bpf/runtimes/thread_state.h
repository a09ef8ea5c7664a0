/* What each runtime's code alone knows of a thread. It starts as zeros. */
#pragma once

#include <linux/types.h>

struct ruby_thread_state {
	__u64 root; /* what it shares a GVL with */
	__u64 search_after;
	__u64 carries_tasks; /* Ruby's threads in that root share native ones */
};

struct jvm_thread_state {
	__u64 thread;
	__u64 plain_blocker;
	__u64 earlier_plain_blocker;
	__u64 park_futex;	/* of its latest park that was for no lock */
	__u64 allocated_up_to;	/* when it last waited for a synchronizer */
	__u64 timed_lock;	/* if that is what its latest block was for */
	__u64 awaited_monitor;	/* if that block is in Object.wait */
	__u64 requeue_place;	/* in `monitor_requeues`, plus 1; or 0 */
	__u64 notified_monitor; /* the latest whose waiter it woke from Object.wait */
};

struct python_thread_state {
	__u64 search_after;
	__u64 failed_searches;
	__u64 queue_futex; /* of its latest wait for a SimpleQueue, */
	__u64 queue_code;  /* and the function that it was in */
};

union runtime_thread_state {
	struct ruby_thread_state ruby;
	struct jvm_thread_state jvm;
	struct python_thread_state python;
};
