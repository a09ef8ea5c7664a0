#include "runtime/native/syscalls.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/syscall.h>

enum io_argument {
	IO_OTHER,
	IO_DESCRIPTOR,
	IO_OUTPUT, /* a descriptor that it writes to, or connects */
	IO_PATH,
};

struct io_call {
	const char *name;
	enum io_argument argument;
};

#define CALL(name, argument) [SYS_##name] = {#name, argument}

static const struct io_call *io_call(int number)
{
	static const struct io_call calls[] = {
		CALL(read, IO_DESCRIPTOR),	CALL(readv, IO_DESCRIPTOR),
		CALL(pread64, IO_DESCRIPTOR),	CALL(preadv, IO_DESCRIPTOR),
		CALL(preadv2, IO_DESCRIPTOR),	CALL(recvfrom, IO_DESCRIPTOR),
		CALL(recvmsg, IO_DESCRIPTOR),	CALL(recvmmsg, IO_DESCRIPTOR),
		CALL(write, IO_OUTPUT),		CALL(writev, IO_OUTPUT),
		CALL(pwrite64, IO_OUTPUT),	CALL(pwritev, IO_OUTPUT),
		CALL(pwritev2, IO_OUTPUT),	CALL(sendto, IO_OUTPUT),
		CALL(sendmsg, IO_OUTPUT),	CALL(sendmmsg, IO_OUTPUT),
		CALL(sendfile, IO_OUTPUT),	CALL(connect, IO_OUTPUT),
		CALL(splice, IO_OTHER),		CALL(copy_file_range, IO_OTHER),
		CALL(close, IO_OTHER),		CALL(getdents64, IO_DESCRIPTOR),
		CALL(ftruncate, IO_DESCRIPTOR), CALL(fallocate, IO_DESCRIPTOR),
		CALL(fsync, IO_DESCRIPTOR),	CALL(fdatasync, IO_DESCRIPTOR),
		CALL(syncfs, IO_DESCRIPTOR),	CALL(sync_file_range, IO_DESCRIPTOR),
		CALL(sync, IO_OTHER),		CALL(msync, IO_OTHER),
		CALL(io_getevents, IO_OTHER),	CALL(openat, IO_PATH),
		CALL(newfstatat, IO_PATH),	CALL(statx, IO_PATH),
		CALL(renameat, IO_PATH),	CALL(renameat2, IO_PATH),
		CALL(unlinkat, IO_PATH),	CALL(mkdirat, IO_PATH),
	};

	return (size_t)number < G_N_ELEMENTS(calls) && calls[number].name ? &calls[number] : NULL;
}

static enum io_argument argument_of(int number)
{
	return io_call(number) ? io_call(number)->argument : IO_OTHER;
}

const char *syscall_name(int number)
{
	switch (number) {
	case SYS_flock:
		return "flock";
	case SYS_fcntl:
		return "fcntl";
	case SYS_semop:
	case SYS_semtimedop:
		return "semop";
	case SYS_ioctl:
		return "ioctl";
	case SYS_ppoll:
	case SYS_pselect6:
		return "a poll";
	default:
		return io_call(number) ? io_call(number)->name : NULL;
	}
}

bool takes_descriptor(int number)
{
	return number == SYS_ioctl || argument_of(number) == IO_DESCRIPTOR ||
	       argument_of(number) == IO_OUTPUT;
}

bool takes_path(int number)
{
	return argument_of(number) == IO_PATH;
}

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
	/* Apart from a futex, which BPF recognises, only sleeps and polls restart this way. */
	case SYS_restart_syscall:
		return (struct wait_meaning){
			.kind = WAIT_IDLE, .activity = ACTIVITY_SLEEPING, .timed = true};
	case SYS_rt_sigsuspend:
		return meaning(WAIT_IDLE, ACTIVITY_SLEEPING);
	case SYS_wait4:
	case SYS_waitid:
		return meaning(WAIT_IDLE, ACTIVITY_JOINING);
	case SYS_flock:
	case SYS_fcntl:
		return meaning(WAIT_LOCK, ACTIVITY_LOCKING);
	default:
		return io_call(common_syscall(cause->syscall))
			       ? meaning(WAIT_IO, ACTIVITY_IO)
			       : meaning(WAIT_UNKNOWN, ACTIVITY_UNKNOWN);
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
	struct blocked_call call;

	switch (common_syscall(thread->cause.syscall)) {
	case SYS_ppoll:
		return process_read(process, polled_descriptors(thread), &first, sizeof(first)) &&
		       (first.events & POLLOUT);
	case SYS_pselect6:
		return process_thread_call(process, (pid_t)thread->who.tid, &call) &&
		       !call.arguments[1] && call.arguments[2];
	default:
		return argument_of(common_syscall(thread->cause.syscall)) == IO_OUTPUT;
	}
}

static double seconds_at(const struct process *process, remote_addr address, double unit)
{
	int64_t time[2] = {0};

	return address && process_read(process, address, time, sizeof(time))
		       ? (double)time[0] + (double)time[1] / unit
		       : 0;
}

static double futex_timeout(const struct process *process, const struct raw_thread_state *thread,
			    const struct blocked_call *call)
{
	double seconds = seconds_at(process, call->arguments[3], NS_PER_SECOND);

	if (seconds <= 0 || (call->arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET)
		return seconds;
	if (call->arguments[1] & FUTEX_CLOCK_REALTIME)
		seconds += monotonic_seconds() - (double)g_get_real_time() / G_USEC_PER_SEC;
	return seconds - seconds_from_ns(thread->wait_start);
}

double timeout_of(const struct process *process, const struct raw_thread_state *thread)
{
	int number = common_syscall(thread->cause.syscall);
	struct blocked_call call;

	if ((number != SYS_ppoll && number != SYS_pselect6 && number != SYS_futex) ||
	    !process_thread_call(process, (pid_t)thread->who.tid, &call) ||
	    call.number != thread->cause.syscall)
		return 0;

	/* The older calls count in milliseconds and microseconds. */
	bool is_older = number != call.number;
	double seconds = number == SYS_futex ? futex_timeout(process, thread, &call)
			 : number == SYS_pselect6
				 ? seconds_at(process, call.arguments[4],
					      is_older ? G_USEC_PER_SEC : NS_PER_SECOND)
			 : is_older ? (int)call.arguments[2] / 1000.0
				    : seconds_at(process, call.arguments[2], NS_PER_SECOND);

	return MAX(seconds, 0);
}

bool is_in_same_wait(const struct process *process, const struct raw_thread_state *thread)
{
	return thread->phase == PHASE_BLOCKED &&
	       process_thread_blocks(process, (pid_t)thread->who.tid) == thread->blocks &&
	       process_thread_is_at(process, (pid_t)thread->who.tid, &thread->regs);
}
