/* The part of saved_regs.h that is x86-64's. */
#pragma once

struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	unsigned long orig_ax, ip, sp;
} RELOCATED;

/* What a perf event's program gets: struct bpf_perf_event_data. */
struct perf_context {
	__u64 general_registers[16];
	__u64 ip;
	__u64 other_registers[4];
	__u64 period;
	__u64 address;
};

/* The call last entered, even if it has returned since. */
static __always_inline long entered_syscall(const struct pt_regs *regs)
{
	return (long)regs->orig_ax;
}

/* The call in progress. The kernel keeps -ENOSYS in the result register until it returns. */
static __always_inline long current_syscall(const struct pt_regs *regs)
{
	return (long)regs->ax == -ENOSYS && entered_syscall(regs) >= 0 ? entered_syscall(regs)
								       : NO_SYSCALL;
}

#define SYSCALL_ARG0(regs) ((regs)->di)
#define SYSCALL_ARG1(regs) ((regs)->si)
#define SYSCALL_ARG2(regs) ((regs)->dx)
#define SYSCALL_ARG3(regs) ((regs)->r10)
#define FUNCTION_ARG0(regs) ((regs)->di)
#define PROGRAM_COUNTER(regs) ((regs)->ip)
#define RETURN_ADDRESS(word) (word)
#define LEAFS_CALLER(regs) read_user_word((regs)->sp)
#define IS_EPOLL_WAIT(syscall) ((syscall) == __NR_epoll_wait || (syscall) == __NR_epoll_pwait)
#define IS_POLL(syscall) ((syscall) == __NR_poll || (syscall) == __NR_ppoll)
#define IS_SELECT(syscall) ((syscall) == __NR_select || (syscall) == __NR_pselect6)

/* The processor keeps stores in order, and loads too, so only the compiler needs telling. */
#define keep_order() barrier()

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return task->thread.fsbase;
}

static __always_inline void copy_user_regs(struct task_struct *task, struct user_regs *out)
{
	const struct pt_regs *regs = saved_regs(task);

	out->value[USER_AX] = regs->ax;
	out->value[USER_DX] = regs->dx;
	out->value[USER_CX] = regs->cx;
	out->value[USER_BX] = regs->bx;
	out->value[USER_SI] = regs->si;
	out->value[USER_DI] = regs->di;
	out->value[USER_FP] = regs->bp;
	out->value[USER_SP] = regs->sp;
	out->value[USER_R8] = regs->r8;
	out->value[USER_R9] = regs->r9;
	out->value[USER_R10] = regs->r10;
	out->value[USER_R11] = regs->r11;
	out->value[USER_R12] = regs->r12;
	out->value[USER_R13] = regs->r13;
	out->value[USER_R14] = regs->r14;
	out->value[USER_R15] = regs->r15;
	out->value[USER_PC] = regs->ip;
	out->thread_pointer = thread_pointer(task);
}
