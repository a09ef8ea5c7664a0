#include "runtime/native/syscalls.h"

#include <poll.h>
#include <sys/syscall.h>

static struct wait_meaning meaning(enum wait_kind kind, enum activity activity)
{
	return (struct wait_meaning){.kind = kind, .activity = activity};
}

static enum activity poll_activity(const struct wait_cause *cause)
{
	if (cause->flags & CAUSE_NO_DESCRIPTOR)
		return ACTIVITY_SLEEPING;
	return cause->flags & CAUSE_ONE_CONNECTION ? ACTIVITY_IO : ACTIVITY_WAITING_FOR_WORK;
}

struct wait_meaning kernel_meaning(const struct wait_cause *cause)
{
	if (cause->class == CAUSE_PAGE_FAULT)
		return meaning(WAIT_IO, ACTIVITY_IO);
	if (cause->class == CAUSE_STOPPED)
		return meaning(WAIT_UNKNOWN, ACTIVITY_STOPPED);
	if (cause->class != CAUSE_SYSCALL && cause->class != CAUSE_RUNTIME_CALL)
		return meaning(WAIT_UNKNOWN, ACTIVITY_UNKNOWN);
	switch (common_syscall(cause->syscall)) {
	case SYS_accept:
	case SYS_accept4:
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_msgrcv:
	case SYS_mq_timedreceive:
	case SYS_rt_sigtimedwait:
		return meaning(WAIT_IDLE, ACTIVITY_WAITING_FOR_WORK);
	case SYS_ppoll:
	case SYS_pselect6:
		return meaning(WAIT_IDLE, poll_activity(cause));
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_rt_sigsuspend:
	/* Apart from a futex, which BPF recognises, only sleeps and polls restart this way. */
	case SYS_restart_syscall:
		return meaning(WAIT_IDLE, ACTIVITY_SLEEPING);
	case SYS_wait4:
	case SYS_waitid:
		return meaning(WAIT_IDLE, ACTIVITY_JOINING);
	case SYS_read:
	case SYS_readv:
	case SYS_pread64:
	case SYS_preadv:
	case SYS_preadv2:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_write:
	case SYS_writev:
	case SYS_pwrite64:
	case SYS_pwritev:
	case SYS_pwritev2:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_sendfile:
	case SYS_splice:
	case SYS_copy_file_range:
	case SYS_connect:
	case SYS_openat:
	case SYS_close:
	case SYS_newfstatat:
	case SYS_statx:
	case SYS_getdents64:
	case SYS_renameat:
	case SYS_renameat2:
	case SYS_unlinkat:
	case SYS_ftruncate:
	case SYS_fallocate:
	case SYS_fsync:
	case SYS_fdatasync:
	case SYS_sync:
	case SYS_syncfs:
	case SYS_sync_file_range:
	case SYS_msync:
	case SYS_io_getevents:
		return meaning(WAIT_IO, ACTIVITY_IO);
	default:
		return meaning(WAIT_UNKNOWN, ACTIVITY_UNKNOWN);
	}
}

bool polls_or_accepts(const struct wait_cause *cause)
{
	if (cause->class != CAUSE_SYSCALL && cause->class != CAUSE_RUNTIME_CALL)
		return false;
	switch (common_syscall(cause->syscall)) {
	case SYS_accept:
	case SYS_accept4:
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_ppoll:
	case SYS_pselect6:
		return !(cause->flags & CAUSE_NO_DESCRIPTOR);
	default:
		return false;
	}
}

remote_addr polled_descriptors(const struct raw_thread_state *thread)
{
	bool is_poll = common_syscall(thread->cause.syscall) == SYS_ppoll;

	return is_poll ? thread->regs.value[FIRST_ARGUMENT] : 0;
}

int awaited_descriptor(const struct process *process, const struct raw_thread_state *thread)
{
	int descriptor = (int)thread->regs.value[FIRST_ARGUMENT];

	switch (common_syscall(thread->cause.syscall)) {
	case SYS_ppoll:
		return process_read(process, polled_descriptors(thread), &descriptor,
				    sizeof(descriptor))
			       ? descriptor
			       : -1;
	case SYS_pselect6:
		return thread->cause.flags & CAUSE_ONE_CONNECTION ? descriptor - 1 : -1;
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_write:
	case SYS_writev:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendfile:
	case SYS_connect:
		return thread->cause.class == CAUSE_PAGE_FAULT ? -1 : descriptor;
	default:
		return -1;
	}
}

bool awaits_output(const struct process *process, const struct raw_thread_state *thread)
{
	struct pollfd first;

	switch (common_syscall(thread->cause.syscall)) {
	case SYS_ppoll:
		return process_read(process, polled_descriptors(thread), &first, sizeof(first)) &&
		       (first.events & POLLOUT);
	case SYS_write:
	case SYS_writev:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendfile:
	case SYS_connect:
		return true;
	default:
		return false;
	}
}

bool is_in_same_wait(const struct process *process, const struct raw_thread_state *thread)
{
	return thread->phase == PHASE_BLOCKED &&
	       process_thread_blocks(process, (pid_t)thread->who.tid) == thread->blocks &&
	       process_thread_is_at(process, (pid_t)thread->who.tid, &thread->regs);
}
