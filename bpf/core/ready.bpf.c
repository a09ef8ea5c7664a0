/* What an event loop's latest poll found ready. */
#include "core/ready.h"
#include "core/syscall_cause.h"

#define READY_SEARCH_LENGTH 32

/* An event stays first in the ready list until the next poll. */
static __always_inline int first_ready_in_set(struct task_struct *task, __u32 descriptor)
{
	struct eventpoll *set = BPF_CORE_READ(file_at(task, descriptor), private_data);
	struct list_head *first = BPF_CORE_READ(set, rdllist.next);
	struct epitem *item = (void *)first - bpf_core_field_offset(struct epitem, rdllink);

	if (!bpf_core_field_exists(item->ffd.fd) || !first ||
	    first == __builtin_preserve_access_index(&set->rdllist))
		return -1;
	return BPF_CORE_READ(item, ffd.fd);
}

/* The results of poll and select stay in the thread's memory until its next. Gives -1 for none. */
static __always_inline int first_ready(struct task_struct *task, const struct loop_times *times)
{
	if (times->poll == POLL_EPOLL)
		return first_ready_in_set(task, times->argument);

	__u64 bits = times->poll == POLL_SETS ? read_user_word(times->descriptors) : 0;

	for (__u64 i = 0; i < READY_SEARCH_LENGTH; i++) {
		__u64 entry = times->poll == POLL_LIST && i < times->descriptors
				      ? read_user_word(times->argument + 8 * i)
				      : 0;

		if (entry >> 48 || bits >> i & 1)
			return entry ? (int)entry : (int)i;
	}
	return -1;
}

__noinline __u64 ready_mark(struct watched_thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	int descriptor = thread ? first_ready(task, &thread->loop.times) : -1;
	struct file *file = descriptor < 0 ? NULL : file_at(task, descriptor);
	struct sock *sock = file ? socket_at(task, descriptor) : NULL;

	if (!sock)
		return (__u64)file;
	return mix(mix((__u64)file, (__u64)BPF_CORE_READ(sock, sk_receive_queue.next)),
		   BPF_CORE_READ((struct tcp_sock *)sock, copied_seq) +
			   BPF_CORE_READ((struct tcp_sock *)sock, write_seq));
}
