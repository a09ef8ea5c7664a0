/* The part of saved_regs.h that is arm64's. */
#pragma once

#define PSTATE_32_BIT 0x10
#define COMPAT_STACK_POINTER 13
/* For a 32-bit task's calls, whose numbers mean other calls here. */
#define FOREIGN_SYSCALL 0xffff

struct pt_regs {
	__u64 regs[USER_SP];
	__u64 sp, pc, pstate, orig_x0;
	__s32 syscallno;
} RELOCATED;

struct task_struct___arm64 {
	struct {
		struct {
			unsigned long tp_value;
		} RELOCATED uw;
	} RELOCATED thread;
} RELOCATED;

/* What a perf event's program gets: struct bpf_perf_event_data. */
struct perf_context {
	__u64 general_registers[USER_PC];
	__u64 ip;
	__u64 pstate;
	__u64 period;
	__u64 address;
};

static __always_inline bool is_32_bit(const struct pt_regs *regs)
{
	return regs->pstate & PSTATE_32_BIT;
}

/* The call last entered, even if it has returned since. Any other way in leaves NO_SYSCALL. */
static __always_inline long entered_syscall(const struct pt_regs *regs)
{
	long number = regs->syscallno;

	return number >= 0 && is_32_bit(regs) ? FOREIGN_SYSCALL : number;
}

/* The call in progress. Its first argument stays in x0 until the result replaces it. */
static __always_inline long current_syscall(const struct pt_regs *regs)
{
	return regs->regs[0] == regs->orig_x0 && entered_syscall(regs) >= 0 ? entered_syscall(regs)
									    : NO_SYSCALL;
}

#define SYSCALL_ARG0(saved) ((saved)->orig_x0)
#define SYSCALL_ARG1(saved) ((saved)->regs[1])
#define SYSCALL_ARG2(saved) ((saved)->regs[2])
#define SYSCALL_ARG3(saved) ((saved)->regs[3])
#define FUNCTION_ARG0(saved) ((saved)->regs[0])
#define PROGRAM_COUNTER(saved) ((saved)->pc)
/* Without its signature. A program gets addresses over 48 bits only if it asks for them. */
#define RETURN_ADDRESS(word) ((word) & ((1ULL << 48) - 1))
/* Where a function that has no frame returns to. */
#define LEAFS_CALLER(saved) RETURN_ADDRESS((saved)->regs[USER_LR])
#define IS_EPOLL_WAIT(syscall) ((syscall) == __NR_epoll_pwait)
#define IS_POLL(syscall) ((syscall) == __NR_ppoll)
#define IS_SELECT(syscall) ((syscall) == __NR_pselect6)

/* BPF has no fence, but an exchange is one. */
static __always_inline void keep_order(void)
{
	volatile __u64 word = 0;

	barrier();
	__sync_lock_test_and_set(&word, 0);
	barrier();
}

/* As of the task's latest switch: a thread sets the register without the kernel. */
static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return ((struct task_struct___arm64 *)task)->thread.uw.tp_value;
}

static __always_inline void copy_user_regs(struct task_struct *task, struct user_regs *out)
{
	const struct pt_regs *regs = saved_regs(task);

	bpf_core_read(out->value, sizeof(regs->regs), &regs->regs);
	out->value[USER_SP] = regs->sp;
	if (is_32_bit(regs))
		out->value[USER_SP] = out->value[COMPAT_STACK_POINTER];
	out->value[USER_PC] = regs->pc;
	out->thread_pointer = thread_pointer(task);
}
