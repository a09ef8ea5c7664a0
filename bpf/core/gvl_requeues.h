/*
 * Waiters that may be requeued for the GVL while they sleep: in some runtimes, whoever ends a wait
 * only moves the waiter to the GVL's queue. The GVL's holder looks there, and leaves a note here,
 * since BPF cannot reach another task's state. The waiter splits its time by that note.
 */
#pragma once

#include "core/lock_queue.h"

#define MAX_GVL_REQUEUES 16384

struct requeue_key {
	__u64 handle; /* the runtime's */
	__u64 image;
};

struct gvl_requeue {
	struct wait_cause cause;
	__u64 blocked_at;
	__u64 gvl;
	__u64 is_claimed; /* by the thread that writes the note, or by the waiter as it wakes */
	__u64 readied_at; /* 0 if it did not have to queue */
	__u32 lock_index; /* LOCK_SLOTS if it is in no lock's queue */
	__u32 gvl_index;
	__u64 was_handed_over;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_GVL_REQUEUES);
	__type(key, struct requeue_key);
	__type(value, struct gvl_requeue);
} gvl_requeues SEC(".maps") __weak;

struct requeue_search {
	__u64 woken; /* the handle of the thread that the current one is waking, if any */
	__u64 now;
	__u64 lateness_ns; /* how long ago, on average, a newly found waiter was readied */
};

static __always_inline struct requeue_key key_of(const struct watched_thread *thread, __u64 handle)
{
	return (struct requeue_key){handle, thread->who.image};
}

static __always_inline struct gvl_requeue *own_gvl_requeue(const struct watched_thread *thread)
{
	if (!thread->has_gvl_requeue)
		return NULL;

	const struct requeue_key key = key_of(thread, thread->runtime.handle);

	return bpf_map_lookup_elem(&gvl_requeues, &key);
}

static __always_inline struct wait_cause gvl_cause(const struct gvl_requeue *requeue)
{
	return (struct wait_cause){.class = CAUSE_GVL, .address = requeue->gvl};
}

/* Call as the current thread blocks. With no room, its wait is never split. */
int add_gvl_requeue(struct watched_thread *thread, __u64 gvl);

/* For a runtime that finds the thread `handle` ready to run. Only the first call counts. */
int note_readied(struct watched_thread *holder, struct requeue_search *search, __u64 handle,
		 int released_its_lock);
