/* Iterators that run only while a wait is followed into other processes. */
#include "open_files.h"

#include <bpf/bpf_endian.h>

#include "core/asleep.h"
#include "core/followed.h"
#include "core/identity.h"
#include "core/syscall_cause.h"

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFIFO 0010000
#define FMODE_READ 1
#define FMODE_WRITE 2
#define LOOPBACK_NETWORK 127

struct pipe_inode_info {
	unsigned int tail;
	unsigned int readers;
	unsigned int writers;
} RELOCATED;

struct bpf_iter__task_file {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	__u32 fd;
	struct file *file;
} RELOCATED;

struct thread_query thread_query;

/* Too big for the stack. One thread runs the iterators. */
static struct raw_thread_state listed;
static struct open_file row;

static __always_inline void describe_block(struct task_struct *task)
{
	const struct pt_regs *regs = saved_regs(task);
	const struct watched_thread *thread = watched(task);

	listed.phase = PHASE_BLOCKED;
	read_cause(task, regs, task->__state, &listed.cause);
	describe_poll(task, regs, false, &listed.cause);
	listed.wait = listed.blocks;
	listed.wait_start = thread && thread->phase == PHASE_BLOCKED
				    ? thread->wait_start
				    : elapsed(time_off_cpu(task), listed.time);
	listed.is_uninterruptible = is_uninterruptible(task);
}

static __always_inline void follow_retries(struct task_struct *task)
{
	const struct watched_thread *target = watched(task);
	struct followed_thread *known = followed(task, listed.time);
	const struct followed_thread fresh = {.listed_at = listed.time};
	const __u32 tid = task->pid;

	if (target) {
		listed.retries = target->retries;
	} else if (known) {
		known->listed_at = listed.time;
		listed.retries = known->retries;
	} else if (thread_query.pid) {
		bpf_map_update_elem(&followed_threads, &tid, &fresh, BPF_ANY);
	}
}

SEC("iter/task")
int list_threads(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || (task->flags & (PF_KTHREAD | PF_EXITING)) ||
	    (thread_query.pid && visible_pid(task) != thread_query.pid))
		return 0;
	__builtin_memset(&listed, 0, sizeof(listed));
	read_identity(task, 0, &listed.who);
	if (!thread_query.pid && listed.who.inner_tid != thread_query.inner_tid)
		return 0;
	listed.who.serial = listed.who.tid;
	listed.blocks = task->nvcsw;
	listed.time = bpf_ktime_get_ns();
	bpf_probe_read_kernel_str(listed.name, sizeof(listed.name), task->comm);
	copy_user_regs(task, &listed.regs);
	follow_retries(task);
	if (bpf_core_field_exists(task->signal->real_timer._softexpires))
		listed.has_alarm =
			(__u64)BPF_CORE_READ(task, signal, real_timer._softexpires) > listed.time;
	if (is_asleep(task))
		describe_block(task);
	bpf_seq_write(context->meta->seq, &listed, sizeof(listed));
	return 0;
}

static __always_inline void describe_pipe(struct file *file)
{
	struct pipe_inode_info *pipe = BPF_CORE_READ(file, private_data);

	row.kind = OPEN_PIPE;
	row.can_read = file->f_mode & FMODE_READ;
	row.can_write = file->f_mode & FMODE_WRITE;
	row.was_read = BPF_CORE_READ(pipe, tail) != 0;
	row.has_other_end =
		(row.can_read ? BPF_CORE_READ(pipe, writers) : BPF_CORE_READ(pipe, readers)) != 0;
}

/* A connection that has yet to be accepted has its listener's address too. */
static __always_inline void describe_unix(struct sock *sock)
{
	row.kind = OPEN_UNIX;
	row.peer = (__u64)UNIX(sock, peer);
	row.listener = (__u64)UNIX(row.is_listener ? (__u64)sock : row.peer, addr);
}

static __always_inline void describe_tcp(struct sock *sock, __u16 family)
{
	__u32 address = COMMON(sock, skc_daddr);
	bool is_local = address == COMMON(sock, skc_rcv_saddr) ||
			bpf_ntohl(address) >> 24 == LOOPBACK_NETWORK;

	row.kind = OPEN_TCP;
	row.local_port = COMMON(sock, skc_num);
	row.remote_port = bpf_ntohs(COMMON(sock, skc_dport));
	row.next_to_send = TCP(sock, snd_nxt);
	row.next_to_receive = TCP(sock, rcv_nxt);
	row.is_ipv6 = family == AF_INET6;
	if (!row.is_ipv6)
		__builtin_memcpy(row.remote_address, &address, sizeof(address));
	else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
		bpf_core_read(row.remote_address, 16, &sock->__sk_common.skc_v6_daddr);
	/* Every connection over IPv6 has one stand-in for its IPv4 address. */
	if (row.is_ipv6 && row.remote_address[10] != 0xff)
		is_local = !row.remote_address[0] && row.remote_address[15] == 1;
	if (row.is_listener || is_local)
		row.listener = mix((__u64)SOCK(sock, __sk_common.skc_net.net),
				   row.is_listener ? row.local_port : row.remote_port);
}

static __always_inline bool describe_socket(struct file *file)
{
	struct sock *sock = socket_of(file);
	__u16 family = COMMON(sock, skc_family);

	row.object = (__u64)sock;
	row.is_listener = COMMON(sock, skc_state) == TCP_LISTEN;
	if (family == AF_UNIX)
		describe_unix(sock);
	else if ((family == AF_INET || family == AF_INET6) &&
		 SOCK(sock, sk_protocol) == IPPROTO_TCP)
		describe_tcp(sock, family);
	else
		return false;
	return true;
}

/* For all the descriptors of a process in turn. */
static __u64 latest_task, latest_pid;

SEC("iter/task_file")
int list_open_files(struct bpf_iter__task_file *context)
{
	struct task_struct *task = context->task;
	struct file *file = context->file;

	if (!task || !file) {
		latest_task = 0;
		return 0;
	}

	struct inode *inode = file->f_inode;
	__u32 type = inode->i_mode & S_IFMT;

	if (type != S_IFIFO && type != S_IFSOCK && !inode->i_flctx)
		return 0;
	if (latest_task != (__u64)task)
		latest_pid = visible_pid(task);
	latest_task = (__u64)task;
	__builtin_memset(&row, 0, sizeof(row));
	row.object = (__u64)inode;
	row.inode = inode->i_ino;
	row.pid = latest_pid;
	row.descriptor = context->fd;
	if (type == S_IFIFO) {
		describe_pipe(file);
	} else if (type != S_IFSOCK) {
		row.kind = OPEN_LOCKABLE;
		row.peer = (__u64)file;
	} else if (!describe_socket(file)) {
		return 0;
	}
	bpf_seq_write(context->meta->seq, &row, sizeof(row));
	return 0;
}
