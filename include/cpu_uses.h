/* The ticks that found each process on each CPU, while some target waits for one. */
#pragma once

#include <linux/types.h>

#define MAX_CPU_USES 4096

struct cpu_use_key {
	__u32 pid; /* 0 for any that waitwho cannot see */
	__u32 cpu;
};

struct cpu_use {
	__u64 ns;
	char name[16];
};
