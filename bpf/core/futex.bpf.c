/* The futex probe: the calls that the scheduler never sees, and how each wait ended. */
#include "core/counters.h"
#include "core/storm.h"
#include "core/syscall_cause.h"

/* The tracepoints add about 0.3 µs to every system call, so calls 1 µs apart pay half as much
 * again. */
#define DENSE_CALLS 128
#define DENSE_NS (DENSE_CALLS * 1000ULL)

struct call_run {
	__u64 calls;
	__u64 began_at;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct call_run);
} call_runs SEC(".maps");

/* Wakes the engine to end the burst, if any program on this CPU makes little but system calls. */
static __always_inline void notice_dense_calls(void)
{
	__u32 only = 0, event = EVENT_WAKE_UP;
	struct call_run *run = bpf_map_lookup_elem(&call_runs, &only);

	if (!run || ++run->calls % DENSE_CALLS)
		return;

	__u64 now = bpf_ktime_get_ns();

	if (now - run->began_at < DENSE_NS && !control.has_dense_calls) {
		control.has_dense_calls = true;
		bpf_ringbuf_output(&ring, &event, sizeof(event), BPF_RB_FORCE_WAKEUP);
	}
	run->began_at = now;
}

/* The current thread, if its process is one that this burst is for. */
static __always_inline struct watched_thread *looked_at(void)
{
	struct watched_thread *thread = watched(bpf_get_current_task_btf());

	for (int i = 0; thread && i < MAX_FUTEX_PROBES; i++)
		if (control.futex_images[i] == thread->who.image)
			return thread;
	return NULL;
}

SEC("tp_btf/sys_enter")
int on_syscall_enter(__u64 *arguments)
{
	notice_dense_calls();
	if (arguments[1] != __NR_futex)
		return 0;

	struct watched_thread *thread = looked_at();

	if (!thread)
		return 0;
	leave_fast_path(bpf_get_current_task_btf(), thread, bpf_ktime_get_ns());
	thread->wait_at_futex_entry = thread->wait;
	return 0;
}

SEC("tp_btf/sys_exit")
int on_syscall_exit(__u64 *arguments)
{
	const struct pt_regs *regs = (struct pt_regs *)arguments[0];
	long result = (long)arguments[1];

	if (entered_syscall(regs) != __NR_futex)
		return 0;

	struct watched_thread *thread = looked_at();

	if (!thread || is_futex_wake(futex_command(regs)))
		return 0;

	/* A call that began before the burst has an older count, and had to sleep to get here. */
	bool slept = thread->wait_at_futex_entry != thread->wait && result != -EAGAIN;
	struct counter_key key = {
		.image = thread->who.image,
		.thread = thread->who.serial,
		.type = COUNTER_FUTEX,
	};

	if (slept)
		key.cause = thread->cause;
	else
		read_futex_cause(regs, &key.cause);

	union kernel_counter *counter =
		key.cause.address ? find_counter(&key, control.epoch) : NULL;

	if (counter) {
		counter->futex.calls++;
		counter->futex.too_short += !slept;
		counter->futex.timed_out += result == -ETIMEDOUT;
	}
	return 0;
}
