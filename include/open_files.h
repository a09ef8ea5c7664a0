/* What the iterators that run on demand say of any process, watched or not. */
#pragma once

#include <linux/types.h>

/* The threads of one process or, with no `pid`, those that have one id in their own namespace. */
struct thread_query {
	__u32 pid;
	__u32 inner_tid;
};

enum open_file_kind {
	OPEN_PIPE,
	OPEN_UNIX,
	OPEN_TCP,
	OPEN_LOCKABLE, /* a file that has, or has had, locks */
};

/* One descriptor. `object`, `peer` and `listener` are only compared: they are kernel addresses. */
struct open_file {
	__u64 object;
	__u64 peer;	/* a Unix socket's; for a lockable file, the open file that forks share */
	__u64 listener; /* equal for a listener and for what connects to it from its own network */
	__u64 inode;
	__u32 pid;
	__u32 descriptor;
	__u8 kind;
	__u8 is_listener;

	/* Only for a pipe. */
	__u8 can_read, can_write;
	__u8 was_read;
	__u8 has_other_end;

	/* Only for TCP. */
	__u8 is_ipv6;
	__u16 local_port, remote_port;
	__u32 next_to_send, next_to_receive;
	__u8 remote_address[16];
};
