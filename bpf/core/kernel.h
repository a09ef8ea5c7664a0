/* The few kernel types that the programs read. libbpf fits them to the running kernel. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define RELOCATED __attribute__((preserve_access_index))
#define READ_ONCE(x) (*(volatile typeof(x) *)&(x))
#define WRITE_ONCE(x, value) (*(volatile typeof(x) *)&(x) = (value))

#define TASK_RUNNING 0
#define TASK_INTERRUPTIBLE 0x1
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000

struct files_struct;
struct mm_struct;
struct pid_namespace;
struct seq_file;

struct upid {
	int nr;
	struct pid_namespace *ns;
} RELOCATED;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} RELOCATED;

struct rq {
	__u64 clock;
	__u64 clock_task;
} RELOCATED;

struct cfs_rq {
	struct rq *rq;
} RELOCATED;

struct sched_entity {
	__u64 exec_start;
	__u64 sum_exec_runtime;
	__u64 prev_sum_exec_runtime;
	struct cfs_rq *cfs_rq;
} RELOCATED;

struct sched_info {
	unsigned long long run_delay;
	unsigned long long last_arrival;
	unsigned long long last_queued;
} RELOCATED;

typedef struct {
	int counter;
} RELOCATED atomic_t;

struct hrtimer {
	__s64 _softexpires;
} RELOCATED;

struct list_head {
	struct list_head *next;
} RELOCATED;

struct signal_struct {
	struct list_head thread_head;
	atomic_t live;
	struct hrtimer real_timer;
} RELOCATED;

struct restart_block {
	struct {
		__u32 *uaddr;
	} futex;
} RELOCATED;

struct thread_struct {
	unsigned long fsbase;
} RELOCATED;

struct task_io_accounting {
	__u64 rchar;
	__u64 syscr;
	__u64 syscw;
} RELOCATED;

struct task_struct {
	unsigned int __state; // NOLINT(*-reserved-identifier)
	unsigned int flags;
	int on_cpu;
	int pid;
	int tgid;
	unsigned long nvcsw;
	unsigned long nivcsw;
	__u64 start_boottime;
	char comm[16];
	struct sched_entity se;
	struct sched_info sched_info;
	struct restart_block restart_block;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct list_head thread_node;
	struct signal_struct *signal;
	struct files_struct *files;
	struct mm_struct *mm;
	struct bpf_local_storage *bpf_storage;
	struct task_io_accounting ioac;
	struct thread_struct thread;
} RELOCATED;

struct bpf_iter_meta {
	struct seq_file *seq;
} RELOCATED;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} RELOCATED;

/* Gives 0 where the page is absent: a tracing program cannot fault it in. */
static __always_inline __u64 read_user_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* 1 or 0 with no branch, so that the verifier walks what follows only once. */
static __always_inline __u64 one_if_equal(__u32 a, __u32 b)
{
	return ((__u64)(a ^ b) - 1) >> 63;
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ (hash >> 29);
}

/* A number below `bound`. The clock's nanoseconds are random enough, and cost no helper call. */
static __always_inline __u64 random_below(__u32 bound, __u64 now)
{
	return (mix(mix(0, now), 0) >> 32) * bound >> 32;
}

static __always_inline __u64 later(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

/* Two CPUs may read the clock in one order and record it in the other. */
static __always_inline __u64 elapsed(__u64 from, __u64 to)
{
	return to > from ? to - from : 0;
}
