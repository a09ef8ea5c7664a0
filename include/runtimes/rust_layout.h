/* What BPF knows of a Rust program, and the causes that it gives that program's waits. */
#pragma once

#include <linux/types.h>

/* With CAUSE_RUNTIME_LOCK, the first three are guesses that only the waiter's frames confirm. */
enum rust_shape {
	RUST_ON_LOCK,	/* the address is the futex */
	RUST_ON_WRITER, /* the futex is RUST_WRITERS_WORD further on */
	RUST_ON_KEY,	/* the address is the key on which parking_lot has parked the thread */
	/* With CAUSE_RUNTIME_CALL. Only a worker gives any but the first two. */
	RUST_IN_CONDVAR,
	RUST_IN_PARK,
	RUST_IN_SEND,
	RUST_IN_JOIN,
	RUST_IN_UNKNOWN,
};

/* A std RwLock's writers wait on its second word. */
#define RUST_WRITERS_WORD 4
/* In parking_lot's record of a thread, the key lies this far before the futex. */
#define RUST_KEY_BEFORE_FUTEX 32
/* The value on which Thread::park waits. */
#define RUST_PARKED 0xffffffffU

enum rust_function {
	RUST_SYSCALL, /* the C library's, through which Rust makes its futex calls */
	RUST_MUTEX_LOCK,
	RUST_READ_LOCK,
	RUST_WRITE_LOCK,
	RUST_PARKING_CONDVAR,
	RUST_FUNCTION_COUNT,
};

struct rust_code {
	__u64 start;
	__u64 size;
};

#define TOKIO_KINDS 4
/* The most that is read of a worker's core, in which its scheduler counts its tasks. */
#define TOKIO_CORE_BYTES 2048
#define TOKIO_UNTAGGED 0xff

/* The way from a thread to its core, for one kind of scheduler. */
struct tokio_kind {
	__s32 context; /* a pointer to that lies this far from the thread pointer; or 0 */
	__u8 tag;      /* the context's first word, or TOKIO_UNTAGGED if that is greater */
	__u8 core;     /* the offset of the pointer to the core, in the context */
	__u16 core_size;
};

struct rust_config {
	struct rust_code functions[RUST_FUNCTION_COUNT];
	struct tokio_kind schedulers[TOKIO_KINDS];
};

static inline __u8 tokio_tag(__u64 first_word)
{
	return first_word < TOKIO_UNTAGGED ? first_word : TOKIO_UNTAGGED;
}
