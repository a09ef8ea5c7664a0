/* What a futex wait is, from the C library's frames and the words around it. Pure functions. */
#pragma once

#include "cause.h"
#include "model/stack.h"
#include "symbols/binary.h"

enum futex_use {
	FUTEX_UNDECIDED, /* a later sample may tell */
	FUTEX_BARE,	 /* not the C library's: a runtime's, or a hand-made lock */
	FUTEX_CONDITION, /* a condition variable or a semaphore */
	FUTEX_JOIN,	 /* or a barrier */
	/* The rest are locks. */
	FUTEX_GLIBC_MUTEX,
	FUTEX_GLIBC_RWLOCK,
	FUTEX_GLIBC_INTERNAL, /* malloc's, stdio's */
	FUTEX_OWNED_MUTEX, /* the word is the owner's tid: robust, PI, and musl's checked types */
	FUTEX_MUSL_MUTEX,
	FUTEX_MUSL_RWLOCK,
	FUTEX_STATIC_GUARD, /* of a C++ function's static variable */
	FUTEX_ONCE,
};

enum futex_origin {
	ORIGIN_ELSEWHERE,
	ORIGIN_LIBC,
	ORIGIN_STRIPPED_STATIC, /* could be either */
};

struct futex_evidence {
	const struct wait_cause *cause;
	enum futex_origin origin; /* of the system call */
	enum libc_family libc;
	const char *function;	   /* that makes the call; NULL if it has no name */
	const struct stack *stack; /* may be NULL */
	const uint8_t *bytes;	   /* as in a sample; may be NULL */
	GHashTable *threads;	   /* keyed by the tids that the process sees */
	bool is_static;		   /* the word is among a file's variables; only with SHAPE_GUARD */
	bool is_in_once;	   /* the call comes from pthread_once */
};

enum futex_use identify_futex(const struct futex_evidence *evidence);

/* Whether `stack`, which may be NULL, ends in the C library's condition variable or semaphore. */
bool is_in_condition_wait(const struct stack *stack);

static inline bool futex_is_lock(enum futex_use use)
{
	return use >= FUTEX_GLIBC_MUTEX;
}

/* The start of the lock object that the futex word is part of. */
remote_addr futex_lock_address(enum futex_use use, const struct wait_cause *cause);

/* musl replaces a thread's tid with a mark as it exits. */
#define OWNER_DIED (-1)

/* The owner's tid as the lock records it, or OWNER_DIED. Else 0, with the reason. */
pid_t futex_owner(enum futex_use use, const struct wait_cause *cause, const uint8_t *bytes,
		  const char **reason);

/* The owner's pthread_t, if the lock is a FILE's or another of glibc's that has one. Else any. */
uint64_t futex_internal_owner(const struct wait_cause *cause, const uint8_t *bytes);

/* How many readers have the rwlock that begins with `word`. */
unsigned int futex_readers(enum futex_use use, uint32_t word);
