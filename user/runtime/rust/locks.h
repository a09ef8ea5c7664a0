/* Gives a Rust program's futex waits their meanings, and remembers which are for locks. */
#pragma once

#include "runtime/runtime.h"
#include "runtimes/rust_layout.h"

struct rust_locks;

/* `syscall` is the C library's function of that name. */
struct rust_locks *rust_locks_new(const struct runtime_context *context, struct rust_code syscall);
void rust_locks_free(struct rust_locks *locks);

/* Learns from a waiter's frames. Replaces `cause`, and returns true, if they show another. */
bool rust_locks_study(struct rust_locks *locks, const struct thread_view *waiter,
		      struct wait_cause *cause);

/* False for a wait that is not Rust's own. */
bool rust_locks_explain(struct rust_locks *locks, const struct wait_cause *cause,
			struct wait_meaning *out);

/* The lock for which a thread of the latest sweep waits, or 0. */
remote_addr rust_awaited_lock(struct rust_locks *locks, const struct raw_thread_state *thread);
