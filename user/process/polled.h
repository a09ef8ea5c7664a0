/* The descriptors that a target polls. Each call gives a GArray of at most MAX_POLLED ints. */
#pragma once

#include "process/process.h"

#define MAX_POLLED 64

/* This holds up the set's own thread for as long as a list of all its members takes. */
GArray *epoll_members(const struct process *process, int epoll);

/* Of an array of struct pollfd. */
GArray *poll_members(const struct process *process, remote_addr array, uint32_t count);

/* Those that a thread waits to read in `syscall`, a select. NULL if it has left that call. */
GArray *select_members(const struct process *process, pid_t tid, int syscall);
/* Of a copy of such a set, with its count. */
GArray *set_members(const uint8_t *bits, uint32_t count);

/* The epoll sets among the process's first descriptors. */
GArray *epoll_sets(const struct process *process);
