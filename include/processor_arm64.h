/* What works on arm64, and a thread's user registers there, in DWARF's numbering. */
#pragma once

#include <linux/types.h>

#define PROCESSOR_NAME "arm64"
#define ELF_MACHINE EM_AARCH64
/* Of Linux 5. Before it, this processor's BPF has no atomic operation but an addition. */
#define OLDEST_KERNEL_MINOR 18
#define HAS_LINK_REGISTER 1
/* An executable's thread-local variables begin so far above the thread pointer. 0 if below it. */
#define THREAD_VARIABLES_ABOVE 16
#define WATCHPOINT_PRECEDES_WRITE 1
/*
 * The kernel must step over a watched store. Some kernels fail to, and on a contended line it may
 * be half of an exclusive pair, which a step makes fail for ever. Either would hang the thread.
 */
#define WATCHES_LINES 0

enum user_reg {
	USER_X0,
	USER_FP = 29,
	USER_LR,
	USER_SP,
	USER_PC,
	USER_REG_COUNT,
};

/* Of a system call, until its result replaces it. */
#define FIRST_ARGUMENT USER_X0
#define THIRD_ARGUMENT (USER_X0 + 2)

struct user_regs {
	__u64 value[USER_REG_COUNT];
	__u64 thread_pointer; /* pthread_self() lies below it, by the C library's own distance */
};
