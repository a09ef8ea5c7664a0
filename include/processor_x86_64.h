/* What works on x86-64, and a thread's user registers there, in DWARF's numbering. */
#pragma once

#include <linux/types.h>

#define PROCESSOR_NAME "x86-64"
#define ELF_MACHINE EM_X86_64
/* Of Linux 5. */
#define OLDEST_KERNEL_MINOR 15
#define HAS_LINK_REGISTER 0
#define THREAD_VARIABLES_ABOVE 0
#define WATCHPOINT_PRECEDES_WRITE 0
#define WATCHES_LINES 1

enum user_reg {
	USER_AX,
	USER_DX,
	USER_CX,
	USER_BX,
	USER_SI,
	USER_DI,
	USER_FP,
	USER_SP,
	USER_R8,
	USER_R9,
	USER_R10,
	USER_R11,
	USER_R12,
	USER_R13,
	USER_R14,
	USER_R15,
	USER_PC,
	USER_REG_COUNT,
};

/* Of a system call. */
#define FIRST_ARGUMENT USER_DI
#define THIRD_ARGUMENT USER_DX

struct user_regs {
	__u64 value[USER_REG_COUNT];
	__u64 thread_pointer; /* equals pthread_self() on glibc and musl */
};
