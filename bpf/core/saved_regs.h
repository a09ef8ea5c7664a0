/* The registers that a thread saved on its way into the kernel. */
#pragma once

#include <asm/errno.h>
#include <asm/unistd.h>

#include "core/kernel.h"
#include "processor.h"

#define NO_SYSCALL (-1)

static __always_inline struct pt_regs *saved_regs(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

#ifdef PROCESSOR_arm64
#include "core/arm64.h"
#else
#include "core/x86_64.h"
#endif
