#pragma once

#include "runtime/runtime.h"

/* What a blocked thread is doing, by the kernel's account alone. Needs nothing from the target. */
struct wait_meaning kernel_meaning(const struct wait_cause *cause);

/* True for a wait that a new connection could end. */
bool polls_or_accepts(const struct wait_cause *cause);

/* The address of the descriptors that a thread is polling, or 0 if it is in another call. */
remote_addr polled_descriptors(const struct raw_thread_state *thread);

/* The one descriptor that a thread in I/O waits for, or the first that it polls. Else -1. */
int awaited_descriptor(const struct process *process, const struct raw_thread_state *thread);

/* True if it waits to write to that descriptor, or to connect it. */
bool awaits_output(const struct process *process, const struct raw_thread_state *thread);

/* These three take what common_syscall gives. The name is NULL unless it says what a wait is for.
 */
const char *syscall_name(int number);
/* As its first argument. */
bool takes_descriptor(int number);
/* After a directory's descriptor. */
bool takes_path(int number);

/* The seconds from its start after which a blocked thread's poll or futex gives up; 0 if never. */
double timeout_of(const struct process *process, const struct raw_thread_state *thread);

/* For a call that only this processor makes: one that all have, and that waits for the same. */
int common_syscall(int number);

/* True if the thread was blocked, and has not run since. */
bool is_in_same_wait(const struct process *process, const struct raw_thread_state *thread);
