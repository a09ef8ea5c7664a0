/*
 * Times how long a thread that blocks in a poll stays away from it.
 *
 * A poll that does not block reaches no hook. So an absence ends at any sign that there may have
 * been one, and lasts only while the thread is blocked elsewhere or shows no such sign.
 */
#pragma once

#include "core/ready.h"
#include "core/syscall_cause.h"

#define NESTED_LOOP_BYTES 1024

static __always_inline bool is_epoll(long syscall)
{
	return IS_EPOLL_WAIT(syscall) || syscall == __NR_epoll_pwait2;
}

static __always_inline bool is_any_poll(long syscall)
{
	return is_epoll(syscall) || IS_POLL(syscall) || IS_SELECT(syscall);
}

/* Less its time without a CPU. The kernel's count misses throttling, and ours a wake-up's delay. */
static __always_inline __u64 time_away(struct task_struct *task,
				       const struct watched_thread *thread, __u64 now)
{
	const struct loop_state *loop = &thread->loop;

	return elapsed(later(elapsed(loop->run_delay, run_delay(task)),
			     elapsed(loop->preempted_ns, thread->times.preempted_ns)),
		       elapsed(READ_ONCE(loop->left_at) ?: now, now));
}

static __always_inline void end_absence(struct task_struct *task, struct watched_thread *thread,
					__u64 now)
{
	struct loop_times *times = &thread->loop.times;
	__u64 ns = time_away(task, thread, now);

	if (ns >= MIN_ABSENCE_NS) {
		times->away_ns += ns;
		times->longest_ns = later(times->longest_ns, ns);
		times->absences++;
		thread->loop.absent_at = now;
	}
}

/* `queued_ns` is the thread's run_delay. */
static __always_inline void begin_absence(struct watched_thread *thread, __u64 queued_ns,
					  __u64 start)
{
	thread->loop.run_delay = queued_ns;
	thread->loop.preempted_ns = thread->times.preempted_ns;
	WRITE_ONCE(thread->loop.left_at, start);
}

static __always_inline void restart_absence(struct task_struct *task, struct watched_thread *thread,
					    __u64 now)
{
	end_absence(task, thread, now);
	begin_absence(thread, run_delay(task), now);
}

/* For the current thread, if it `runs_tasks`, just after its runtime has viewed it. */
static __always_inline void look_for_next_task(struct task_struct *task,
					       struct watched_thread *thread, __u64 now)
{
	struct loop_state *loop = &thread->loop;
	__u64 mark = thread->runtime.task_mark;

	if (loop->times.poll != POLL_TASKS) {
		WRITE_ONCE(loop->left_at, 0);
		loop->times = (struct loop_times){.poll = POLL_TASKS};
	}
	if (mark != loop->mark || !loop->left_at)
		restart_absence(task, thread, now);
	if (!mark)
		WRITE_ONCE(loop->left_at, 0);
	loop->mark = mark;
}

/* For the current thread, at a tick or as it blocks outside its poll. */
static __always_inline void look_for_poll(struct task_struct *task, struct watched_thread *thread,
					  bool is_polling, __u64 now)
{
	struct loop_state *loop = &thread->loop;
	__u64 event = ready_mark(thread), mark = event;

	if (bpf_core_field_exists(task->ioac.syscw))
		mark = mix(mark, task->ioac.syscr + task->ioac.syscw);
	if (!loop->left_at || !event || is_polling || mark != loop->mark)
		restart_absence(task, thread, now);
	loop->mark = mark;
}

/*
 * A handler may run a loop of its own, as to wait for a child. So a thread keeps its epoll set
 * until that is closed, or until it polls from much further out in its stack.
 */
static __always_inline bool is_own_poll(struct task_struct *task,
					const struct watched_thread *thread)
{
	const struct pt_regs *regs = saved_regs(task);
	const struct loop_state *loop = &thread->loop;
	const struct wait_cause *cause = &thread->cause;

	if (!is_any_poll(cause->syscall) ||
	    (cause->flags & (CAUSE_ONE_CONNECTION | CAUSE_NO_DESCRIPTOR)))
		return false;
	return loop->times.poll != POLL_EPOLL ||
	       (is_epoll(cause->syscall) && (__u32)SYSCALL_ARG0(regs) == loop->times.argument) ||
	       regs->sp > loop->stack_pointer + NESTED_LOOP_BYTES ||
	       (__u64)file_at(task, loop->times.argument) != loop->file;
}

static __always_inline void enter_poll(struct task_struct *task, struct watched_thread *thread)
{
	const struct pt_regs *regs = saved_regs(task);
	struct loop_state *loop = &thread->loop;
	long syscall = thread->cause.syscall;

	if (is_epoll(syscall) &&
	    (loop->times.poll != POLL_EPOLL || (__u32)SYSCALL_ARG0(regs) != loop->times.argument))
		loop->file = (__u64)file_at(task, SYSCALL_ARG0(regs));
	loop->times.poll = is_epoll(syscall)  ? POLL_EPOLL
			   : IS_POLL(syscall) ? POLL_LIST
					      : POLL_SETS;
	loop->times.argument = IS_POLL(syscall) ? SYSCALL_ARG0(regs) : (__u32)SYSCALL_ARG0(regs);
	loop->times.descriptors =
		IS_SELECT(syscall) ? read_user_word(SYSCALL_ARG1(regs)) : SYSCALL_ARG1(regs);
	loop->stack_pointer = regs->sp;
	WRITE_ONCE(loop->left_at, 0);
}

/* Another poll, or a ring, may wait for the set to have events. */
static __always_inline bool awaits_own_set(struct task_struct *task,
					   const struct watched_thread *thread)
{
	__u64 first = SYSCALL_ARG0(saved_regs(task));
	__u32 set = thread->loop.times.argument;

	if (thread->cause.syscall == __NR_io_uring_enter)
		return true;
	if (thread->loop.times.poll != POLL_EPOLL)
		return false;
	if (IS_SELECT(thread->cause.syscall))
		return (__u32)first == set + 1;
	return IS_POLL(thread->cause.syscall) &&
	       ((__u32)read_user_word(first) == set || (__u32)read_user_word(first + 8) == set);
}

/* For the current thread, once it has its cause. */
static __always_inline void note_loop_block(struct task_struct *task, struct watched_thread *thread,
					    __u64 now)
{
	if (thread->runtime.runs_tasks) {
		look_for_next_task(task, thread, now);
	} else if (is_own_poll(task, thread)) {
		end_absence(task, thread, now);
		enter_poll(task, thread);
	} else if (thread->cause.class == CAUSE_STOPPED || awaits_own_set(task, thread)) {
		WRITE_ONCE(thread->loop.left_at, 0);
	} else if (thread->loop.times.poll) {
		look_for_poll(task, thread, false, now);
	}
}

/* A loop that has been behind since before the attach never blocks in its poll. */
static __always_inline void take_hint(struct task_struct *task, struct watched_thread *thread)
{
	struct loop_state *loop = &thread->loop;
	__u64 place = thread->who.image % LOOP_HINTS;

	barrier_var(place);
	if (place >= LOOP_HINTS || control.loop_hints[place].image != thread->who.image)
		return;
	control.loop_hints[place].image = 0;
	loop->times.argument = control.loop_hints[place].epoll;
	loop->file = (__u64)file_at(task, loop->times.argument);
	loop->stack_pointer = control.loop_hints[place].is_certain ? ~0ULL >> 1 : 0;
	if (READ_ONCE(thread->phase) == PHASE_BLOCKED && !is_any_poll(thread->cause.syscall) &&
	    thread->cause.class != CAUSE_STOPPED && thread->cause.syscall != __NR_io_uring_enter)
		begin_absence(thread, run_delay(task), thread->wait_start);
	WRITE_ONCE(loop->times.poll, POLL_EPOLL);
}

/* For the sweep. */
static __always_inline void describe_loop(struct task_struct *task, struct watched_thread *thread,
					  struct raw_thread_state *raw_state)
{
	if (thread->who.tid == thread->who.pid && !thread->runtime.runs_tasks)
		take_hint(task, thread);
	if (!thread->loop.times.poll)
		return;
	raw_state->loop = thread->loop.times;
	thread->loop.times.longest_ns = 0;
	raw_state->loop.open_ns = time_away(
		task, thread,
		raw_state->phase == PHASE_RUNNABLE ? READ_ONCE(thread->since) : raw_state->time);
}
