/* The threads that a chain has lately reached. Nothing else is kept for one that is not watched. */
#pragma once

#include "core/state.h"

#define MAX_FOLLOWED_THREADS 1024
#define FOLLOWED_NS 6000000000ULL

struct followed_thread {
	__u64 listed_at;
	struct lock_retries retries;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_FOLLOWED_THREADS);
	__type(key, __u32); /* the kernel's own tid */
	__type(value, struct followed_thread);
} followed_threads SEC(".maps") __weak;

static __always_inline struct followed_thread *followed(struct task_struct *task, __u64 now)
{
	const __u32 tid = task->pid;
	struct followed_thread *thread = bpf_map_lookup_elem(&followed_threads, &tid);

	return thread && now < thread->listed_at + FOLLOWED_NS ? thread : NULL;
}
