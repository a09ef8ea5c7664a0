/* How a process's C library differs from x86-64's, for which the runtimes' layouts are made. */
#pragma once

#include "runtime/runtime.h"

/* In bytes. */
struct libc_layout {
	uint16_t mutex_growth;
	uint16_t jmp_buf_growth;
	/* From a thread's pthread_t up to its thread pointer. */
	uint16_t pthread_distance;
};

struct libc_layout libc_layout_of(const struct runtime_context *context);

/* A check on a runtime's layout: true if this may be a live thread's thread pointer. */
bool is_thread_pointer(const struct process *process, remote_addr address);
