/* What a Rust thread's futex wait is, from the names of its innermost frames. A pure function. */
#pragma once

#include "model/stack.h"

enum rust_wait {
	RUST_WAIT_UNKNOWN = 1,
	RUST_WAIT_CONDVAR,
	RUST_WAIT_PARK, /* a channel's receiver too */
	RUST_WAIT_SEND,
	RUST_WAIT_JOIN,
	/* The rest are for locks. */
	RUST_WAIT_MUTEX,
	RUST_WAIT_READ,
	RUST_WAIT_WRITE,
	RUST_WAIT_ONCE,
	RUST_WAIT_PARKING_MUTEX,
	RUST_WAIT_PARKING_RWLOCK,
};

/* `frames` come innermost first. `is_parked` is true if the futex's value is Thread::park's. */
enum rust_wait rust_wait_in(const GPtrArray *frames, bool is_parked);

static inline bool is_rust_lock(enum rust_wait wait)
{
	return wait >= RUST_WAIT_MUTEX;
}

static inline bool is_parking_lock(enum rust_wait wait)
{
	return wait >= RUST_WAIT_PARKING_MUTEX;
}
