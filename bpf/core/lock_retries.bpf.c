/* A thread that keeps trying for a file lock only ever sleeps, so its refusals are noted. */
#include "core/followed.h"

#define EAGAIN 11
#define LOCK_EX 2
#define LOCK_UN 8
#define F_WRLCK 1
#define F_UNLCK 2
#define F_OFD_SETLK 37
/* A sleep, and a runtime's global lock on either side of it. A thread that blocks more works. */
#define MAX_BLOCKS_BETWEEN 3

struct user_flock {
	__s16 type, whence;
	__s64 start, length;
};

/* False for an unlock, and for a lock that the kernel takes by itself. */
static __always_inline bool read_request(const struct pt_regs *regs, struct file_lock_request *out)
{
	struct user_flock lock = {};

	out->descriptor = SYSCALL_ARG0(regs);
	if (current_syscall(regs) == __NR_flock) {
		out->type = FILE_LOCK_FLOCK;
		out->is_exclusive = (SYSCALL_ARG1(regs) & LOCK_EX) != 0;
		return !(SYSCALL_ARG1(regs) & LOCK_UN);
	}
	if (current_syscall(regs) != __NR_fcntl ||
	    bpf_probe_read_user(&lock, sizeof(lock), (void *)SYSCALL_ARG2(regs)))
		return false;
	out->type = (__u32)SYSCALL_ARG1(regs) >= F_OFD_SETLK ? FILE_LOCK_OFD : FILE_LOCK_POSIX;
	out->is_exclusive = lock.type == F_WRLCK;
	if (!lock.whence) {
		out->start = lock.start;
		out->length = lock.length;
	}
	return lock.type != F_UNLCK;
}

/* A thread that is not watched costs a look-up only when it is refused. */
static __always_inline struct lock_retries *retries_of(struct task_struct *task, int result)
{
	struct watched_thread *target = watched(task);

	if (target)
		return &target->retries;

	struct followed_thread *other =
		result == -EAGAIN ? followed(task, bpf_ktime_get_ns()) : NULL;

	return other ? &other->retries : NULL;
}

static __always_inline int note_attempt(int result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct lock_retries *retries = retries_of(task, result);
	struct file_lock_request request = {};

	if (!retries || (result != -EAGAIN && !retries->since) ||
	    !read_request(saved_regs(task), &request))
		return 0;

	bool is_same = request.descriptor == retries->request.descriptor &&
		       request.start == retries->request.start &&
		       request.is_exclusive == retries->request.is_exclusive;
	__u64 now = bpf_ktime_get_ns();

	if (result != -EAGAIN) {
		retries->since = is_same ? 0 : retries->since;
		return 0;
	}
	if (!is_same || !retries->since || elapsed(retries->latest, now) > MAX_RETRY_GAP_NS ||
	    task->nvcsw - retries->wait > MAX_BLOCKS_BETWEEN)
		retries->since = now;
	retries->request = request;
	retries->latest = now;
	retries->wait = task->nvcsw;
	return 0;
}

SEC("tp_btf/posix_lock_inode")
int on_posix_lock(__u64 *arguments)
{
	return note_attempt((int)arguments[2]);
}

SEC("tp_btf/flock_lock_inode")
int on_flock(__u64 *arguments)
{
	return note_attempt((int)arguments[2]);
}
