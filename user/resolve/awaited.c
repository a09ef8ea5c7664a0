#include "resolve/awaited.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sem.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "resolve/wait_objects.h"
#include "runtime/native/syscalls.h"

/* From a refusal to the sleep. */
#define MAX_SLEEP_DELAY_NS 50000000
#define GLIBC_SHARED 128

const struct lock_retries *retried_lock(const struct swept_thread *thread)
{
	const struct raw_thread_state *raw_state = thread->raw_state;
	const struct lock_retries *retries = raw_state ? &raw_state->retries : NULL;

	return retries && retries->since && retries->latest > retries->since &&
			       raw_state->time < retries->latest + MAX_RETRY_GAP_NS &&
			       thread->state->activity == ACTIVITY_SLEEPING &&
			       raw_state->wait_start < retries->latest + MAX_SLEEP_DELAY_NS
		       ? retries
		       : NULL;
}

struct postgres_session session_of(const struct process_image *image)
{
	return image->postgres.proc ? postgres_session(&image->postgres, image->context.process)
				    : (struct postgres_session){.state = SESSION_NONE};
}

static struct awaited file_lock(const struct process *process, const struct blocked_call *call)
{
	struct awaited awaited = {LINK_FILE_LOCK, .lock.descriptor = (int)call->arguments[0]};
	int command = (int)call->arguments[1];
	struct flock range;

	if (call->number == SYS_flock) {
		awaited.lock.is_exclusive = (command & LOCK_EX) != 0;
		return awaited;
	}
	if ((command != F_SETLKW && command != F_OFD_SETLKW) ||
	    !process_read(process, call->arguments[2], &range, sizeof(range)))
		return (struct awaited){0};
	awaited.lock.type = command == F_SETLKW ? FILE_LOCK_POSIX : FILE_LOCK_OFD;
	awaited.lock.is_exclusive = range.l_type == F_WRLCK;
	if (range.l_whence == SEEK_SET) {
		awaited.lock.start = range.l_start;
		awaited.lock.length = range.l_len;
	}
	return awaited;
}

static struct awaited semaphore(const struct process *process, const struct blocked_call *call)
{
	struct sembuf first;

	if (!process_read(process, call->arguments[1], &first, sizeof(first)) || first.sem_op >= 0)
		return (struct awaited){0};
	return (struct awaited){
		LINK_SEMAPHORE, .id = (int)call->arguments[0], .semaphore = first.sem_num,
		.has_timeout = call->number == SYS_semtimedop && call->arguments[3]};
}

static bool is_in_sem_wait(const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth && stack->frames[i]->role == FRAME_RUNTIME;
	     i++)
		if (strstr(stack->frames[i]->function, "sem_wait") ||
		    strstr(stack->frames[i]->function, "sem_timedwait") ||
		    strstr(stack->frames[i]->function, "sem_clockwait"))
			return true;
	return false;
}

/* glibc's has a value, a count of waiters and a flag, and its slow path has no symbol. */
static bool is_shared_semaphore(const struct process *process, remote_addr address)
{
	uint32_t words[3];

	return process_read(process, address, words, sizeof(words)) && !words[0] && words[1] &&
	       words[2] == GLIBC_SHARED;
}

static struct awaited descriptor(const struct process *process, const struct swept_thread *thread)
{
	bool is_io = thread->state->kind == WAIT_IO || thread->state->activity == ACTIVITY_IO;
	const struct task_facts *task = &thread->state->task;
	int number = task->has_descriptor ? task->descriptor
		     : is_io		  ? awaited_descriptor(process, thread->raw_state)
					  : -1;
	g_autofree char *name = number < 0 ? NULL : descriptor_name(process, number);
	bool is_socket = name && g_str_has_prefix(name, "socket:");

	if (!name || (!is_socket && !process_descriptor_is_fifo(process, number)))
		return (struct awaited){0};
	return (struct awaited){
		is_socket ? LINK_SOCKET : LINK_PIPE, .id = number,
		.is_output = task->has_descriptor ? task->is_output
						  : awaits_output(process, thread->raw_state),
		/* A task's deadline is not seen. */
		.has_timeout = task->has_descriptor || timeout_of(process, thread->raw_state) > 0};
}

static struct awaited by_call(const struct process *process, const struct swept_thread *thread,
			      const struct blocked_call *call)
{
	const uint64_t *arguments = call->arguments;
	int number = common_syscall(call->number);

	switch (number) {
	case SYS_flock:
	case SYS_fcntl:
		return file_lock(process, call);
	case SYS_wait4:
		return (struct awaited){LINK_CHILD, .id = MAX((pid_t)arguments[0], 0)};
	case SYS_waitid:
		return (struct awaited){LINK_CHILD,
					.id = call->number == number && arguments[0] == P_PID
						      ? (pid_t)arguments[1]
						      : 0};
	case SYS_semop:
	case SYS_semtimedop:
		return semaphore(process, call);
	default:
		break;
	}
	if (thread->raw_state->cause.flags & CAUSE_SHARED &&
	    (is_in_sem_wait(thread->state->of.stack) || is_shared_semaphore(process, arguments[0])))
		return (struct awaited){LINK_SEMAPHORE, .address = arguments[0],
					.has_timeout = thread->state->timed};
	if (awaits_process(thread->state))
		return (struct awaited){LINK_CHILD, .has_timeout = thread->state->timed};
	return descriptor(process, thread);
}

static struct awaited holder(const struct thread_state *state)
{
	if (state->kind != WAIT_LOCK)
		return (struct awaited){0};
	if (state->holder.status == HOLDER_ELSEWHERE)
		return (struct awaited){LINK_SHARED_MUTEX, .id = state->holder.recorded_tid,
					.address = state->of.lock, .has_timeout = state->timed};
	return (struct awaited){state->holder.status == HOLDER_ALIVE ? LINK_LOCK : LINK_NONE,
				.id = (int)state->holder.thread, .address = state->of.lock,
				.has_timeout = state->timed};
}

struct awaited awaited_by(struct process_image *image, const struct swept_thread *thread)
{
	const struct process *process = image->context.process;
	const struct raw_thread_state *raw_state = thread->raw_state;
	const struct lock_retries *retries = retried_lock(thread);
	struct blocked_call call;

	if (thread->state->task.has_descriptor)
		return descriptor(process, thread);
	if (thread->state->activity == ACTIVITY_STOPPED)
		return (struct awaited){0};
	if (session_of(image).state == SESSION_BLOCKED)
		return (struct awaited){.link = LINK_DATABASE_LOCK};
	if (raw_state->phase != PHASE_BLOCKED)
		return (struct awaited){0};
	if (retries)
		return (struct awaited){LINK_FILE_LOCK, .lock = retries->request,
					.is_retried = true, .has_timeout = true};
	if (thread->state->of.lock)
		return holder(thread->state);
	if (!process_thread_call(process, (pid_t)raw_state->who.tid, &call) ||
	    call.sp != raw_state->regs.value[USER_SP] || call.pc != raw_state->regs.value[USER_PC])
		return (struct awaited){0};
	return by_call(process, thread, &call);
}
