/* Reads a wait's cause from the saved registers, so that no system call needs a hook. */
#pragma once

#include "cause.h"
#include "core/saved_regs.h"
#include "core/socket_types.h"

#define FUTEX_WAIT 0
#define FUTEX_WAKE 1
#define FUTEX_LOCK_PI 6
#define FUTEX_UNLOCK_PI 7
#define FUTEX_WAIT_BITSET 9
#define FUTEX_WAKE_BITSET 10
#define FUTEX_LOCK_PI2 13
#define FUTEX_COMMAND_MASK 0x7f
#define FUTEX_PRIVATE_FLAG 0x80
#define WAITER_FLAGS 0xc0000000
/* glibc's rwlock: a writer has the lock, readers wait for it, and other readers are still in. */
#define READERS_HELD_BACK 0x6
#define READER_PHASE_MASK 0x7
#define GUARD_PENDING_AND_AWAITED 0x10100
/* The bits above these count forks. Few are allowed for, as a barrier's counter passes them too. */
#define ONCE_IN_PROGRESS 0x1
#define ONCE_FORK_BITS 0x1c
/* Client libraries poll their connection, and often a pipe that can interrupt them. */
#define CLIENT_POLL_SIZE 2
#define NO_DESCRIPTOR ~0U
#define POLLOUT 4
/* musl's condition variables wait on a word in the caller's frame. */
#define STACK_FRAME_BYTES 1024

static __always_inline __u32 futex_command(const struct pt_regs *regs)
{
	return SYSCALL_ARG1(regs) & FUTEX_COMMAND_MASK;
}

static __always_inline bool is_futex_wake(__u32 command)
{
	return command == FUTEX_WAKE || command == FUTEX_UNLOCK_PI || command == FUTEX_WAKE_BITSET;
}

static __always_inline __u8 futex_shape(__u32 command, __u32 value)
{
	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
		return SHAPE_PI;
	if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
		return SHAPE_OTHER;
	if (value == 0)
		return SHAPE_ZERO;
	if (value == 2)
		return SHAPE_TWO;
	if (value == 3)
		return SHAPE_THREE;
	if (value & WAITER_FLAGS)
		return SHAPE_FLAGGED;
	if (command == FUTEX_WAIT_BITSET && (value & READER_PHASE_MASK) == READERS_HELD_BACK)
		return SHAPE_READERS;
	if (command == FUTEX_WAIT && value == GUARD_PENDING_AND_AWAITED)
		return SHAPE_GUARD;
	if (command == FUTEX_WAIT && (value & ~ONCE_FORK_BITS) == ONCE_IN_PROGRESS)
		return SHAPE_ONCE;
	return SHAPE_OTHER;
}

static __always_inline void read_futex_cause(const struct pt_regs *regs, struct wait_cause *cause)
{
	__u32 command = futex_command(regs);

	cause->class = CAUSE_FUTEX;
	cause->syscall = __NR_futex;
	cause->site = PROGRAM_COUNTER(regs);
	cause->shape = futex_shape(command, SYSCALL_ARG2(regs));
	/* No private lock waits so, but a much used condition variable of glibc 2.41 does. */
	if (cause->shape == SHAPE_FLAGGED && command == FUTEX_WAIT_BITSET &&
	    (SYSCALL_ARG1(regs) & FUTEX_PRIVATE_FLAG))
		cause->shape = SHAPE_OTHER;
	if (cause->shape == SHAPE_ONCE &&
	    (SYSCALL_ARG3(regs) || !(SYSCALL_ARG1(regs) & FUTEX_PRIVATE_FLAG)))
		cause->shape = SHAPE_OTHER;
	cause->address = cause->shape >= SHAPE_TWO ? SYSCALL_ARG0(regs) : 0;
	cause->flags = (command == FUTEX_WAIT_BITSET ? CAUSE_BITSET : 0) |
		       (SYSCALL_ARG1(regs) & FUTEX_PRIVATE_FLAG ? 0 : CAUSE_SHARED) |
		       (SYSCALL_ARG3(regs) ? CAUSE_TIMED : 0);
}

static __always_inline void read_cause(struct task_struct *task, const struct pt_regs *regs,
				       __u32 state, struct wait_cause *cause)
{
	long syscall = current_syscall(regs);

	*cause = (struct wait_cause){};
	if (syscall == NO_SYSCALL || (state & TASK_STOPPED_OR_TRACED)) {
		bool faulted = entered_syscall(regs) < 0 && state == TASK_UNINTERRUPTIBLE;

		cause->class = faulted ? CAUSE_PAGE_FAULT : CAUSE_STOPPED;
	} else if (syscall == __NR_futex ||
		   /* A timed wait that a signal interrupted keeps its arguments, not its number. */
		   (syscall == __NR_restart_syscall && SYSCALL_ARG0(regs) > 0xffff &&
		    (__u64)BPF_CORE_READ(task, restart_block.futex.uaddr) == SYSCALL_ARG0(regs))) {
		read_futex_cause(regs, cause);
	} else {
		cause->class = CAUSE_SYSCALL;
		cause->syscall = syscall;
	}
}

static __always_inline struct file *file_at(struct task_struct *task, __u32 descriptor)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (descriptor >= BPF_CORE_READ(table, max_fds))
		return NULL;
	bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
	return file;
}

/* NULL if the descriptor is no socket. */
static __always_inline struct sock *socket_at(struct task_struct *task, __u32 descriptor)
{
	return socket_of(file_at(task, descriptor));
}

static __always_inline bool is_listener(struct task_struct *task, __u32 descriptor)
{
	struct sock *sock = socket_at(task, descriptor);

	return sock && BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_LISTEN;
}

/* It is an open connection, and has nothing to be read. */
static __always_inline bool is_silent(struct task_struct *task, __u32 descriptor)
{
	struct sock *sock = socket_at(task, descriptor);

	return sock && BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_ESTABLISHED &&
	       !BPF_CORE_READ(sock, sk_receive_queue.qlen);
}

/* True if the highest descriptor is the only one in a select's sets, as far as two words show. */
static __always_inline bool selects_one(const struct pt_regs *regs, __u32 highest)
{
	__u64 set = SYSCALL_ARG1(regs) ?: SYSCALL_ARG2(regs);
	__u64 word = set + highest / 64 * 8ULL;

	return !(read_user_word(word) & ~(1ULL << highest % 64)) &&
	       (highest < 64 || !read_user_word(word - 8));
}

/*
 * Tells an event loop from a thread that polls one connection. Another task's memory is out of
 * reach, so a wait that began before the attach is judged by its arguments alone.
 * Returns the one descriptor that the thread waits to read, or NO_DESCRIPTOR.
 */
static __always_inline __u32 describe_poll(struct task_struct *task, const struct pt_regs *regs,
					   bool is_current, struct wait_cause *cause)
{
	__u32 count, descriptor;
	bool reads;

	if (IS_POLL(cause->syscall)) {
		count = SYSCALL_ARG1(regs);
		if (count > CLIENT_POLL_SIZE)
			return NO_DESCRIPTOR;

		__u64 entry = is_current ? read_user_word(SYSCALL_ARG0(regs)) : NO_DESCRIPTOR;

		descriptor = entry;
		reads = !(entry >> 32 & POLLOUT);
	} else if (IS_SELECT(cause->syscall)) {
		count = SYSCALL_ARG0(regs);
		descriptor = count - 1;
		reads = !SYSCALL_ARG2(regs);
		if (count && is_current && !selects_one(regs, descriptor))
			return NO_DESCRIPTOR;
	} else {
		/* A cause that a runtime has replaced has no call, which on x86-64 reads as read.
		 */
		reads = cause->syscall == __NR_recvfrom || cause->syscall == __NR_recvmsg ||
			(cause->syscall == __NR_read && entered_syscall(regs) == __NR_read);
		return reads ? SYSCALL_ARG0(regs) : NO_DESCRIPTOR;
	}
	if (!count)
		cause->flags |= CAUSE_NO_DESCRIPTOR;
	else if (!is_listener(task, descriptor))
		cause->flags |= CAUSE_ONE_CONNECTION;
	return count && reads ? descriptor : NO_DESCRIPTOR;
}
