/*
 * Finds who has a lock that records no owner: a static variable's guard, a pthread_once, or a
 * rwlock that readers hold. It goes by the threads' frames, and only while the lock has a lasting
 * waiter.
 */
#pragma once

#include "runtime/native/futex.h"
#include "runtime/runtime.h"

struct owners;

struct owners *owners_new(const struct runtime_context *context);
void owners_free(struct owners *owners);

/* Call first at each sweep. */
void owners_begin_sweep(struct owners *owners);

/* The thread that has had `lock` for as long as others have waited for it, or 0. */
thread_id owners_find(struct owners *owners, enum futex_use use, remote_addr lock);

/* Learns from a thread that BPF sampled, which may never stand still for a sweep. */
void owners_study(struct owners *owners, const struct thread_view *sample);

/* Shares the waiting for each rwlock since the last sweep between the readers that were seen. */
void owners_blame_readers(const struct owners *owners, GArray *blames);

/* True if `address` is in the part of a C library's pthread_once that waits, or calls back. */
bool is_once_code(const struct binary *binary, uint64_t address);
