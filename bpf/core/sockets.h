/* The sweep's look at each process's sockets, for clients that wait. See sockets.bpf.c. */
#pragma once

#include "core/quiet.h"
#include "core/socket_types.h"
#include "core/state.h"
#include "listeners.h"

#define MAX_LISTENERS 16
/* A shorter wait is how any busy server works. */
#define MIN_WAIT_NS 100000000

struct watched_listener {
	struct raw_listener raw;
	__u64 sock; /* 0 if the place is free */
	__u64 path; /* a Unix socket's address, which those that it accepts share */
	/* The first connection in its queue, and a number that tells it from a later one there. */
	__u64 first, first_mark;
	__u64 last, last_mark; /* only for a Unix socket */
	__u64 still_since;
	__u32 queued;
	__u16 own_connections, own_in_pass;
};

/* A connection with unread data, which is looked at in each sweep until that is read. */
struct unread_socket {
	__u64 sock; /* 0 for none */
	__u64 mark; /* changes when the server reads or writes */
	__u64 since;
	__u32 descriptor;
	__u16 listener;
	__u16 is_polled;
};

/* A server takes the oldest request first or, rarely, the newest. A stalled one takes neither. */
struct unread_requests {
	struct unread_socket oldest, newest;
	__u64 still_since;
	__u32 clients, clients_in_pass;
	__u64 has_moved;
};

struct socket_watch {
	__u64 looked_at;
	__u64 files; /* the array of open files, and its length */
	__u32 file_count;
	__u32 epoch;
	__u64 slice; /* the open files that this sweep may read */
	__u32 next_descriptor;
	__u32 resting_sweeps;
	__u32 has_passed;     /* over all the descriptors once */
	__u32 has_waiting;    /* clients, at the previous sweep */
	__u32 listener_count; /* of the places that have been used */
	__u32 image;
	__u64 activity; /* changes when the first thread blocks, reads or writes */
	struct unread_requests unread, ambiguous;
	struct raw_unanswered unanswered, unanswered_in_pass;
	struct watched_listener listeners[MAX_LISTENERS];
};

/* Kept with each process's first thread. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct socket_watch);
} socket_watches SEC(".maps") __weak;

int look_at_sockets(struct socket_watch *watch, __u32 image, __u64 files, __u64 activity);
int is_reported_by_epoll(__u64 sock);
int describe_unaccepted(struct watched_listener *listener, struct raw_queue *queue, __u64 now,
			__u64 interval_ns);
int note_unread(struct socket_watch *watch, __u64 sock, __u32 descriptor, __u32 listener);
int note_unanswered(struct socket_watch *watch, __u64 sock, __u32 listener);
int follow_unread(struct socket_watch *watch);

static __always_inline __u64 time_of_jiffy(__u32 jiffy, __u64 now)
{
	__s32 age = (__s32)((__u32)bpf_jiffies64() - jiffy);

	return age > 0 ? elapsed(age * control.jiffy_ns, now) : now;
}

static __always_inline __u64 sock_at(const struct socket_watch *watch, __u32 descriptor)
{
	__u64 file = 0;

	if (descriptor < watch->file_count)
		bpf_probe_read_kernel(&file, sizeof(file), (__u64 *)watch->files + descriptor);
	return file ? (__u64)socket_of((struct file *)file) : 0;
}

static __always_inline struct file *file_of(__u64 sock)
{
	return (void *)SOCK(sock, sk_socket, file);
}

static __always_inline __u64 inode_of(__u64 sock)
{
	struct file *file = file_of(sock);

	return BPF_CORE_READ(file, f_inode, i_ino);
}

static __always_inline __u32 queue_length(__u64 sock, __u16 family)
{
	return family == AF_UNIX ? SOCK(sock, sk_receive_queue.qlen) : SOCK(sock, sk_ack_backlog);
}

static __always_inline __u32 unread_bytes(__u64 sock)
{
	return TCP(sock, rcv_nxt) - TCP(sock, copied_seq);
}

static __always_inline void watch_sockets(struct task_struct *task, __u32 image)
{
	struct task_struct *first = task->group_leader;

	if (task->pid != task->tgid && !(first->flags & PF_EXITING))
		return;

	struct socket_watch *watch =
		bpf_task_storage_get(&socket_watches, first, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
	struct io_counts io;

	if (!watch)
		return;
	copy_io_counts(first, &io);
	look_at_sockets(watch, image, (__u64)BPF_CORE_READ(task, files, fdt),
			first->nvcsw + io.reads + io.writes);

	struct quiet_process *quiet = quiet_process_of(image);

	if (quiet)
		quiet->has_listener = watch->listener_count > 0;
}
