/* The maps and globals that all programs share. Weak, so that the linker keeps one of each. */
#pragma once

#include "control.h"
#include "core/saved_regs.h"
#include "events.h"
#include "runtimes/thread_state.h"

/* A shorter spell on the run queue is the cost of waking up, not a shortage of CPUs. */
#define MIN_STALL_NS 250000

/* Blocks on one lock with nothing between them but timeouts and signals: to the program, a wait. */
struct wait_chain {
	__u64 address;
	__u64 start;
	__u64 running_ns; /* the thread's total when it last blocked there */
	/* Set after a timeout or a signal, until the next block shows whether the wait went on. */
	__u64 paused_at;
	struct wait_cause paused_cause;
};

/* Time that a thread lost since `watched_thread.hold_mark`: the latest stretch, and the rest. */
struct delay {
	__u64 earlier_ns;
	__u64 start;
	__u64 end;
};

/* Counts a thread's waits in a window of time, to sample fewer of them as they get more. */
struct sampling_window {
	__u64 start;
	__u64 count;
};

/* Each is rate-limited by itself, so that a storm of one hides no other. */
enum sample_topic {
	TOPIC_LOCK_WAIT,
	TOPIC_GVL_WAIT,
	TOPIC_HOLD, /* by a thread that was lately slow to release a lock */
	TOPIC_BLAME,
	TOPIC_GVL_HOLDER,
	TOPIC_LINE,
	/* The rest are not sure to have a sample of each thread. */
	TOPIC_OTHER,
	TOPIC_RUNNING,
	TOPIC_SLOW_CALL, /* or a loop's long absence from its poll */
	TOPIC_COUNT,
};

struct sample_request {
	__u64 weight;
	__u64 now;
	__u64 since; /* of a hand-over */
	struct wait_cause cause;
	__u32 reason;
	__u16 held_while_blocked;
	__u8 is_needed; /* and so never dropped by the rate limit */
	__u8 was_slow;	/* the last time that the thread made this call */
};

/* Tells cheaply where a thread stands with its GVL. All zeros if there is none. */
struct gvl_signature {
	__u64 futexes; /* a block on any of these is a wait for it */
	__u32 futexes_size;
	/* The thread lacks it unless the 32 bits at `word` have this value, */
	__u32 held_value;
	__u64 word;
	__u64 has_flag; /* and with this, unless those 8 bytes further on are set too */
};

/* Tells cheaply that a block has the same cause as an earlier one. */
struct wait_signature {
	__u32 call; /* a hash of its registers; 0 if they do not tell */
	/* The 32 bits at `witness`, if there is one, are the same too. */
	__u32 witness_value;
	__u64 witness;
	struct gvl_signature gvl;
};

/* What a runtime's code keeps of one thread. An exec clears it. */
struct runtime_thread {
	__u64 id;		/* enum runtime_id: whose `own` is */
	__u64 handle;		/* the runtime's own name for the thread, if it remembers one */
	__u64 was_offered_lock; /* since its latest block */
	__u64 has_offered;	/* any lock to another thread */
	__u64 runs_tasks;	/* it is, or has been, a worker of the runtime's scheduler */
	__u64 task_mark;	/* at its latest view: the same all through one task's turn, or 0 */
	union runtime_thread_state own;
};

struct loop_state {
	struct loop_times times;
	__u64 left_at;	 /* 0 from a block in its poll until it is next seen outside */
	__u64 absent_at; /* the end of its latest absence that was long enough to count */
	__u64 run_delay; /* its totals at `left_at`, like the next */
	__u64 preempted_ns;
	__u64 file;	     /* of its epoll set */
	__u64 mark;	     /* changes if it may have polled */
	__u64 stack_pointer; /* in its poll */
};

struct watched_thread {
	struct thread_identity who; /* its serial is set last: until then the state is not ready */
	__u32 phase;
	__u64 since;	  /* time is counted up to here */
	__u64 settled_at; /* equal to that while a sweep has nothing new to say of it */
	struct thread_times times;
	__u64 cpu_time_at_switch_out;
	__u32 storm_tid; /* by which it got a place in `storms`; or 0 */
	__u16 storm_score;
	__u16 needs_each_switch; /* as its runtime said at the latest one */
	__u32 counted_switches;	 /* at the latest sweep */
	__u32 slow_switches;	 /* since then */

	/* The current or latest block. */
	struct wait_cause cause;
	struct wait_signature signature;
	__u32 wait;
	__u32 sampled_wait;
	__u32 awaited_descriptor; /* that it waits to read */
	__u32 unanswered_wait;
	/* Waits in a row that ended with nothing to read there. `silent_since` is 0 after others.
	 */
	__u32 silent_descriptor;
	__u32 silent_wait;
	__u64 silent_since;
	__u64 running_ns_at_block; /* its latest for anything but the GVL */
	__u64 blocked_at;
	__u64 wait_start;
	__u64 woken_at;
	__u64 queued_at; /* after that wake-up; 0 if the fast path had the block */
	__u32 queued;	 /* counted in the queue of the lock at `lock_index` */
	__u32 lock_index;
	/* Unblamed waiting that it brought from earlier blocks of this wait, if `keeps_place`. */
	__u64 carried_ns;
	__u32 keeps_place;
	__u16 has_gvl_requeue; /* it has an entry in `gvl_requeues` */
	__u16 has_silent_gvl;  /* its runtime has such threads, or it is too early to tell */
	__u32 is_detour; /* on one of a runtime's inner mutexes, on the way to or from the real wait
			  */
	__u64 held_gvl;	 /* kept while off the CPU */
	struct wait_chain lock_chain;
	struct wait_chain gvl_chain;

	/* What may explain a slow hold, since the thread's last hand-over. */
	__u64 hold_mark;
	struct delay cpu_delay;
	struct delay gvl_delay;
	struct wait_cause other_cause;
	__u64 other_start;
	__u64 other_end;
	__u64 other_may_repeat;
	__u64 released_runtime_lock; /* at that hand-over or an earlier one */

	struct sampling_window lock_sampling;
	struct sampling_window other_sampling;
	struct sampling_window away_sampling;
	__u64 slow_call; /* of its latest long block among brief ones, until it is next made */
	__u64 sampled_hand_over;
	/* Until then it is sampled closely, since the stack at a release can lack the culprit. */
	__u64 slow_holder_until;
	__u64 blocked_holder_until;		/* the same, after a hold that it spent blocked */
	struct sample_request hand_over_sample; /* due, if it has a weight */
	__u64 hold_sampled_at;
	__u64 running_sampled_at;
	__u64 line_sampled_at;
	__u64 topic_kept_at[TOPIC_COUNT];
	__u32 wait_at_futex_entry;
	struct loop_state loop;
	struct lock_retries retries;
	struct runtime_thread runtime;
	__u32 config_as_of; /* control.runtime_changes, when that was copied */
	struct runtime_config
		config; /* its process's, since a look-up costs several cache misses */
};

struct watched_process {
	__u64 start;
	__u32 image;
	__u32 padding; /* named, to be zeroed: Linux 5.15 lets no helper read an unset byte */
};

/* A thread is watched if, and only if, it has this storage. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct watched_thread);
} threads SEC(".maps") __weak;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32); /* the kernel's own tgid */
	__type(value, struct watched_process);
} processes SEC(".maps") __weak;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PROCESSES / 4);
	__type(key, __u32); /* image */
	__type(value, struct runtime_config);
} runtimes SEC(".maps") __weak;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 0); /* set at load, by the number of CPUs */
} ring SEC(".maps") __weak;

struct control control __weak;
struct losses losses __weak;

static __always_inline struct watched_thread *watched(struct task_struct *task)
{
	/* Most tasks have no storage at all, and this is far cheaper than the helper. */
	if (!task->bpf_storage)
		return NULL;

	struct watched_thread *thread = bpf_task_storage_get(&threads, task, 0, 0);

	return thread && READ_ONCE(thread->who.serial) ? thread : NULL;
}

static __always_inline __u64 run_delay(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0;
}

static __always_inline void copy_io_counts(struct task_struct *task, struct io_counts *out)
{
	*out = (struct io_counts){};
	if (bpf_core_field_exists(task->ioac.syscw))
		*out = (struct io_counts){true, task->ioac.rchar, task->ioac.syscr,
					  task->ioac.syscw};
}

/* The last eighth of the ring is kept for the starts and ends of processes. */
static __always_inline bool ring_has_room(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) <
	       bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 8 * 7;
}

/* User space comes by on a timer. A wake-up costs more than a sample, so it is for a flood. */
static __always_inline void submit_event(void *event)
{
	__u64 flood_bytes =
		bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / (control.rate_limit ? 4 : 2);

	bpf_ringbuf_submit(event, bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > flood_bytes
					  ? BPF_RB_FORCE_WAKEUP
					  : BPF_RB_NO_WAKEUP);
}

/* With more running than this between two blocks on a lock, the thread did some work. */
#define MAX_RETRY_NS 1000000
/* A waiter that wakes after this long to look at its lock may spin for longer than that. */
#define LONG_PARK_NS 500000000
#define MAX_SPIN_NS 20000000

static __always_inline struct wait_chain *chain_of(struct watched_thread *thread)
{
	return thread->cause.class == CAUSE_GVL ? &thread->gvl_chain : &thread->lock_chain;
}

/* The wait is over: another block on the same lock is another wait. */
static __always_inline void break_chain(struct watched_thread *thread)
{
	chain_of(thread)->address = 0;
}

static __always_inline __u64 stall_in(__u64 runnable_ns)
{
	return runnable_ns >= MIN_STALL_NS ? runnable_ns : 0;
}
