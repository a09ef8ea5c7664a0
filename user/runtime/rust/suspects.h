/* Finds the threads that may hold a Rust lock. None records its holder, so nothing is proved. */
#pragma once

#include "runtime/rust/locks.h"

struct rust_suspects;

struct rust_suspects *rust_suspects_new(const struct runtime_context *context,
					struct rust_locks *locks);
void rust_suspects_free(struct rust_suspects *suspects);

/* Call first at each sweep. */
void rust_suspects_begin_sweep(struct rust_suspects *suspects);

/* Sets the holder's `suspects`, if the lock has a lasting waiter. */
void rust_suspects_find(struct rust_suspects *suspects, remote_addr lock, struct holder *holder);

/* Learns from a thread that BPF sampled, which may never stand still for a sweep. */
void rust_suspects_study(struct rust_suspects *suspects, const struct thread_view *sample);
