/* Follows watched processes through fork, exec and exit. */
#include "core/identity.h"
#include "core/storm.h"
#include "core/tokens.h"

/* Following a process costs waitwho about 0.3 ms and 30 KiB, however briefly it lives. */
#define FORK_INTERVAL_NS 4000000
#define FORK_BURST 2560

static __u64 forks_paid_until;

/* When each began, by the kernel's own tgid. The daemon sweeps all threads for those that live. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_NEWBORNS);
	__type(key, __u32);
	__type(value, __u64);
} newborns SEC(".maps");

/* True if a new process is left for a sweep to adopt. So are the children of such a one. */
static __always_inline bool is_deferred(const struct watched_thread *parent)
{
	if (control.defers_processes || !parent)
		return control.defers_processes || losses.deferred;
	if (take_token(&forks_paid_until, FORK_INTERVAL_NS, FORK_BURST, bpf_ktime_get_ns()))
		return false;
	__sync_fetch_and_add(&losses.deferred, 1);
	return true;
}

static __always_inline void announce(__u32 type, struct task_struct *task,
				     const struct watched_thread *thread, __u32 previous_image)
{
	struct lifecycle_event *event = bpf_ringbuf_reserve(&ring, sizeof(*event), 0);

	if (!event) {
		__sync_fetch_and_add(&losses.events, 1);
		return;
	}
	__builtin_memset(event, 0, sizeof(*event));
	event->type = type;
	event->previous_image = previous_image;
	describe_thread(task, thread, bpf_ktime_get_ns(), &event->raw_state);
	submit_event(event);
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	struct task_struct *forker = (struct task_struct *)arguments[0];
	struct task_struct *task = (struct task_struct *)arguments[1];
	bool is_process = task->pid == task->tgid;
	struct watched_thread *parent = watched(forker);

	/* Only its descent is noted, since its parent may be gone by the time of the sweep. */
	if (is_process && is_deferred(parent)) {
		const __u32 tgid = task->tgid, forker_pid = visible_pid(forker);
		const __u64 now = bpf_ktime_get_ns();
		bool is_target = control.whole_node ? forker_pid && forker_pid != control.own_pid &&
							      !(forker->flags & PF_KTHREAD)
						    : known_image(forker) && register_process(task);

		if (is_target)
			bpf_map_update_elem(&newborns, &tgid, &now, BPF_ANY);
		return 0;
	}
	if (!parent)
		return 0;

	__u32 image = is_process ? register_process(task) : parent->who.image;
	struct watched_thread *child =
		image ? create_thread(task, image, bpf_ktime_get_ns()) : NULL;

	if (!child)
		return 0;
	child->phase = PHASE_RUNNABLE;
	WRITE_ONCE(child->who.serial, next_serial());
	if (!is_process)
		return 0;

	/* The child has a copy of the parent's memory, so the same addresses hold. */
	struct runtime_config *runtime = bpf_map_lookup_elem(&runtimes, &parent->who.image);

	if (runtime)
		bpf_map_update_elem(&runtimes, &image, runtime, BPF_ANY);
	announce(EVENT_PROCESS_START, task, child, 0);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct watched_thread *thread = watched(task);

	if (!thread)
		return 0;

	__u32 previous_image = thread->who.image;

	end_storm(task, thread);
	bpf_map_delete_elem(&runtimes, &previous_image);
	read_identity(task, register_process(task) ?: previous_image, &thread->who);
	thread->runtime = (struct runtime_thread){};
	thread->config.runtime = 0;
	thread->loop = (struct loop_state){};
	announce(EVENT_EXEC, task, thread, previous_image);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct watched_thread *thread = watched(task);

	if (!thread && !control.defers_processes && !losses.deferred)
		return 0;

	const __u32 tgid = task->tgid;
	bool is_last = BPF_CORE_READ(task, signal, live.counter) == 0;

	if (is_last) {
		bpf_map_delete_elem(&processes, &tgid);
		bpf_map_delete_elem(&newborns, &tgid);
	}
	if (!thread)
		return 0;
	end_storm(task, thread);
	announce(is_last ? EVENT_PROCESS_EXIT : EVENT_THREAD_EXIT, task, thread, 0);
	if (is_last)
		bpf_map_delete_elem(&runtimes, &thread->who.image);
	WRITE_ONCE(thread->who.serial, 0);
	return 0;
}
