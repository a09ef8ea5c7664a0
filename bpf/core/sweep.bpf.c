/* The sweep: starts watching targets, counts the waits still open, and lists every thread. */
#include "core/asleep.h"
#include "core/event_loop.h"
#include "core/fast_path.h"
#include "core/gvl_requeues.h"
#include "core/identity.h"
#include "core/own_cost.h"
#include "core/quiet.h"
#include "core/sockets.h"
#include "core/syscall_cause.h"
#include "core/wait_time.h"
#include "runtimes/dispatch.h"

/* A parent is mostly adopted before its child, so this is no limit on a family's depth. */
#define MAX_ANCESTORS 64
/* A switch takes microseconds, so a state that disagrees with the kernel's for this long is wrong.
 */
#define MISSED_SWITCH_NS 50000000

/* Pids to start watching, in waitwho's namespace. Filled for one sweep, since pids get reused. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, __u8);
} roots SEC(".maps");

static __always_inline bool descends_from_target(struct task_struct *task)
{
	for (int i = 0; i < MAX_ANCESTORS; i++) {
		const __u32 pid = visible_pid(task);

		if (!pid)
			return false;
		if (bpf_map_lookup_elem(&roots, &pid) || known_image(task))
			return true;
		task = BPF_CORE_READ(task, real_parent);
	}
	return false;
}

/* Takes over a wait whose start no switch saw. */
static __always_inline void adopt_wait(struct task_struct *task, struct watched_thread *thread,
				       __u64 now)
{
	const struct pt_regs *regs = saved_regs(task);

	read_cause(task, regs, task->__state, &thread->cause);
	thread->signature.call = 0;
	thread->awaited_descriptor = describe_poll(task, regs, false, &thread->cause);
	if (is_own_poll(task, thread))
		enter_poll(task, thread);
	thread->wait++;
	thread->blocked_at = now;
	thread->cpu_time_at_switch_out = task->se.sum_exec_runtime;
	thread->woken_at = 0;
	thread->carried_ns = 0;
	thread->has_silent_gvl = true;
	thread->wait_start = elapsed(time_off_cpu(task), now);
	thread->lock_chain = (struct wait_chain){.address = thread->cause.address,
						 .start = thread->wait_start,
						 .running_ns = thread->times.running_ns};
	if (thread->cause.address)
		join_queue(thread, now);
	keep_order();
	WRITE_ONCE(thread->since, now);
	WRITE_ONCE(thread->phase, PHASE_BLOCKED);
}

/* Not inlined, to keep its reads off the sweep's stack. */
static __noinline bool take_over_fast_wait(struct task_struct *task, struct watched_thread *thread,
					   __u64 now)
{
	struct wait_cause seen;

	read_cause(task, saved_regs(task), task->__state, &seen);
	describe_poll(task, saved_regs(task), false, &seen);
	return take_over_thread(task, thread, now, &seen);
}

static __always_inline bool is_new_target(struct task_struct *task)
{
	if (!control.whole_node && !control.adopting)
		return false;

	__u32 pid = visible_pid(task);

	/* The first sweep adopts a profile's command. waitwho's later children parse its DWARF. */
	bool is_own = pid == control.own_pid ||
		      (control.epoch > 1 &&
		       visible_pid(BPF_CORE_READ(task, real_parent)) == control.own_pid);

	return pid && !is_own && (control.whole_node || descends_from_target(task));
}

static __always_inline struct watched_thread *adopt(struct task_struct *task, __u64 now)
{
	__u32 image = known_image(task);

	if (!image && is_new_target(task))
		image = register_process(task);
	if (image && elapsed(process_start(task), bpf_ktime_get_boot_ns()) < control.min_age_ns)
		return NULL;

	struct watched_thread *thread = image ? create_thread(task, image, now) : NULL;

	/* A fork may have got there first. */
	if (!thread || READ_ONCE(thread->who.serial))
		return thread;
	if (is_asleep(task))
		adopt_wait(task, thread, now);
	else if (!is_on_cpu(task))
		thread->phase = PHASE_RUNNABLE;
	keep_order();
	WRITE_ONCE(thread->who.serial, next_serial());
	return thread;
}

/* If the waiter has been requeued, counts the first part. Returns the rest's start. */
static __always_inline __u64 count_until_readied(struct watched_thread *thread,
						 struct raw_thread_state *raw_state, __u64 since)
{
	const struct gvl_requeue *requeue = own_gvl_requeue(thread);
	struct wait_cause lock = {};
	__u64 readied_at = requeue ? READ_ONCE(requeue->readied_at)
				   : CALL_THREAD_RUNTIME(requeued_at, thread, &lock);

	if (!readied_at)
		return since;
	if (readied_at > since)
		count_wait(thread, &raw_state->cause, since, readied_at, control.epoch - 1, 0);
	if (requeue) {
		raw_state->cause = gvl_cause(requeue);
	} else {
		raw_state->cause = lock;
		raw_state->unblamed_ns = elapsed(readied_at, raw_state->time);
	}
	raw_state->wait_start = readied_at;
	return later(since, readied_at);
}

/*
 * Whoever moves `since` counts the time before it, so a thread that wakes meanwhile is counted
 * once. The time goes to the epoch that user space is about to drain.
 */
static __always_inline bool count_open_wait(struct watched_thread *thread,
					    struct raw_thread_state *raw_state)
{
	__u64 since = READ_ONCE(thread->since);
	__u64 now = later(raw_state->time, since);

	if (READ_ONCE(thread->phase) != PHASE_BLOCKED)
		return false;
	keep_order();
	raw_state->cause = thread->cause;
	raw_state->wait = thread->wait;
	raw_state->wait_start = thread->wait_start;
	if (__sync_val_compare_and_swap(&thread->since, since, now) != since)
		return false;
	thread->sampled_wait = raw_state->wait;
	count_wait(thread, &raw_state->cause, count_until_readied(thread, raw_state, since), now,
		   control.epoch - 1, 0);
	if (thread->held_gvl)
		blame_idle_gvl(thread, thread->held_gvl,
			       &(struct blame_counter){now - since, .blocked_ns = now - since},
			       control.epoch - 1, now);

	if (thread->queued)
		raw_state->unblamed_ns = elapsed(counted_until(thread), now);
	return !thread->woken_at;
}

/* A waiter that has only woken to look at its lock is still in its long wait. */
static __always_inline void resume_wait(const struct watched_thread *thread,
					struct raw_thread_state *raw_state)
{
	const struct wait_chain *chain = &thread->lock_chain;

	if (!thread->keeps_place || thread->runtime.was_offered_lock || !chain->address ||
	    chain->address != thread->cause.address ||
	    elapsed(chain->start, raw_state->time) < LONG_PARK_NS ||
	    elapsed(chain->running_ns, raw_state->times.running_ns) > MAX_SPIN_NS)
		return;
	raw_state->phase = PHASE_BLOCKED;
	raw_state->cause = thread->cause;
	raw_state->wait = thread->wait;
	raw_state->wait_start = thread->wait_start;
	raw_state->unblamed_ns = thread->queued ? elapsed(counted_until(thread), raw_state->time)
						: thread->carried_ns;
}

/* Between two slices a thread runs for a moment, and may queue for a CPU or the GVL. */
static __always_inline bool is_still_silent(const struct watched_thread *thread,
					    const struct raw_thread_state *raw_state)
{
	if (raw_state->phase == PHASE_BLOCKED && thread->cause.class != CAUSE_GVL)
		return thread->silent_descriptor == thread->awaited_descriptor;
	return elapsed(thread->running_ns_at_block, raw_state->times.running_ns) < MAX_SPIN_NS;
}

/* Not inlined, to keep its reads off the sweep's stack. */
static __noinline __u64 bytes_asked(struct task_struct *task, __u32 descriptor)
{
	struct sock *sock = socket_at(task, descriptor);

	return sock &&
			       (COMMON(sock, skc_family) == AF_INET ||
				COMMON(sock, skc_family) == AF_INET6) &&
			       SOCK(sock, sk_protocol) == IPPROTO_TCP
		       ? TCP(sock, bytes_sent) + 1
		       : 0;
}

static __always_inline void learn_own_namespace(void)
{
	struct task_struct *self = bpf_get_current_task_btf();
	struct pid *pid = BPF_CORE_READ(self, thread_pid);

	control.own_tgid = self->tgid;
	own_level = BPF_CORE_READ(pid, level);

	struct upid *number = pid_at_level(pid, own_level);

	own_namespace = (__u64)BPF_CORE_READ(number, ns);
}

/* Its wait is counted as it ends, or when its process is next read. */
static __always_inline bool can_skip(const struct watched_thread *thread)
{
	return thread->settled_at == READ_ONCE(thread->since) &&
	       quiet_process_of(thread->who.image);
}

static __always_inline bool is_last_thread(struct task_struct *task)
{
	return (__u64)BPF_CORE_READ(task, thread_node.next) ==
	       (__u64)BPF_CORE_READ(task, signal) +
		       bpf_core_field_offset(struct signal_struct, thread_head);
}

/* Some sleeps turn into waits for a lock, or hold others up, without the thread running. */
static __always_inline bool is_settled(const struct watched_thread *thread,
				       const struct raw_thread_state *listed)
{
	return listed->phase == PHASE_BLOCKED && !listed->loop.open_ns &&
	       !thread->has_gvl_requeue && !thread->held_gvl &&
	       !CALL_THREAD_RUNTIME(is_followed, thread) &&
	       (!listed->cause.address ||
		elapsed(listed->wait_start, listed->time) > LASTING_LOCK_WAIT_NS);
}

/* Too big for the stack. Sweeps never overlap. */
static struct raw_thread_state raw_state;

SEC("iter/task")
int sweep(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (task && control.lists_one_process)
		control.has_more_threads = !is_last_thread(task);
	if (!task || (task->flags & (PF_KTHREAD | PF_EXITING)))
		return 0;
	if (!own_namespace)
		learn_own_namespace();

	struct watched_thread *thread = watched(task);

	if (thread)
		watch_sockets(task, thread->who.image);
	if (thread && can_skip(thread))
		return 0;

	__u64 now = bpf_ktime_get_ns();

	thread = thread ?: adopt(task, now);
	if (!thread)
		return 0;

	bool was_fast = is_in_old_fast_wait(thread, now) && take_over_fast_wait(task, thread, now);

	count_fast_runs(task, thread);
	if (thread->storm_tid)
		count_storm(thread, control.epoch - 1);

	__u64 fast_ns = fast_time_off_cpu(thread, now);

	if (!fast_ns && is_asleep(task) && READ_ONCE(thread->phase) == PHASE_RUNNING &&
	    (was_fast || elapsed(READ_ONCE(thread->since), now) > MISSED_SWITCH_NS))
		adopt_wait(task, thread, now);

	__builtin_memset(&raw_state, 0, sizeof(raw_state));
	describe_thread(task, thread, now, &raw_state);
	raw_state.times.running_ns = elapsed(fast_ns, raw_state.times.running_ns);
	copy_user_regs(task, &raw_state.regs);
	copy_io_counts(task, &raw_state.io);
	raw_state.unanswered_wait = thread->unanswered_wait;
	if (is_still_silent(thread, &raw_state))
		raw_state.silent_since = thread->silent_since;
	if (raw_state.phase == PHASE_BLOCKED && thread->awaited_descriptor != NO_DESCRIPTOR)
		raw_state.asked = bytes_asked(task, thread->awaited_descriptor);
	describe_loop(task, thread, &raw_state);
	raw_state.is_uninterruptible = is_uninterruptible(task);
	raw_state.retries = thread->retries;
	if (raw_state.phase == PHASE_BLOCKED &&
	    (is_on_cpu(task) || !count_open_wait(thread, &raw_state)))
		raw_state.phase = PHASE_RUNNABLE;
	if (is_settled(thread, &raw_state))
		thread->settled_at = now;
	if (raw_state.phase != PHASE_BLOCKED)
		resume_wait(thread, &raw_state);
	describe_fast_wait(task, thread, &raw_state);
	bpf_seq_write(context->meta->seq, &raw_state, sizeof(raw_state));
	/* For a process that this sweep has adopted. */
	watch_sockets(task, thread->who.image);
	return 0;
}
