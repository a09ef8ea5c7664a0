/* Locks that a process has from a fork, which copies them but none of the threads that hold them.
 */
#pragma once

#include "runtime/runtime.h"

struct forks;

struct forks *forks_new(const struct runtime_context *context);
void forks_free(struct forks *forks);

/* The holder of the lock at `futex`, which records `owner`. The process has no such thread. */
struct holder forks_missing_holder(struct forks *forks, pid_t owner, remote_addr futex);

/* True if the process is a copy of one that had several threads, any of which may have had a lock.
 */
bool forks_left_threads_behind(struct forks *forks);
