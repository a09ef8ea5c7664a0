/* What /proc says of a pid without touching the process's memory. These calls do not block on it.
 */
#pragma once

#include "base/base.h"

struct process_status {
	char state;
	bool is_kernel_thread;
	bool is_forked; /* and has run no other program since */
	pid_t parent;
	unsigned int threads;
	uint64_t start_ticks;
	remote_addr stack_start; /* the top of its first thread's stack */
};

/* Parses the text of /proc/PID/stat. */
bool parse_process_stat(const char *text, struct process_status *out);

/*
 * Turns a process's or a thread's id into that of a live user process.
 * Returns 0, and says why, for any other id.
 */
pid_t resolve_pid(pid_t id, GError **error);

/* The contents of a file in /proc/`id`, or NULL. */
char *read_proc(pid_t id, const char *name);

/* Zeros if it is gone. */
struct process_status status_of(pid_t pid);

static inline pid_t parent_of(pid_t pid)
{
	return status_of(pid).parent;
}

/* A GArray of pid_t: the processes that the thread has started, the oldest first. */
GArray *children_of(pid_t pid, pid_t tid);

/* Of the file that the process has open there; 0 if it has none. */
uint64_t descriptor_inode(pid_t pid, int descriptor);

/* The id that a process or a thread has in its own pid namespace, or 0 if it is gone. */
pid_t innermost_pid(pid_t pid);

struct resource_use {
	double cpu_seconds;
	double resident_bytes;
	double virtual_bytes;
	double open_descriptors;
	double max_descriptors;
};

struct resource_use own_resource_use(void);
/* The same figure alone, which is cheaper. */
double own_resident_bytes(void);
