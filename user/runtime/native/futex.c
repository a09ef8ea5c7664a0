#include "runtime/native/futex.h"

#include <string.h>

#include "events.h"

#define TID_MASK 0x3fffffffU
#define OWNER_DIED_BIT 0x40000000U
/* A futex word is the first or the second of its slot. */
#define SECOND_WORD 4
#define MAX_TID (4U << 20)
#define MAX_PLAUSIBLE_COUNT (1U << 20)
/* The frames between the system call and the function that the program called. */
#define LIBC_FRAMES 5

/* Offsets from the futex word. */
enum {
	GLIBC_COUNT = 4,
	GLIBC_OWNER = 8,
	GLIBC_USERS = 12,
	GLIBC_KIND = 16
};
enum {
	MUSL_TYPE = -4,
	MUSL_WAITERS = 4,
	MUSL_THIRD_WORD = 8
};
/* Offsets from the start of glibc's rwlock. Its futex words are at 0, 8 and 12. */
enum {
	RWLOCK_PHASE_WORD = 8,
	RWLOCK_WRITERS_WORD = 12,
	RWLOCK_WRITER = 24
};

#define GLIBC_KIND_BITS 0x3ffU
#define GLIBC_WRITE_PHASE 1U
#define GLIBC_READER_SHIFT 3
#define MUSL_WRITER 0x7fffffffU
#define MUSL_FILE_WAITERS 0x40000000U
#define MUSL_SHARED 128U
#define MUSL_TYPE_BITS 0xfU

static uint32_t word_at(const struct wait_cause *cause, const uint8_t *bytes, int offset)
{
	uint32_t word;

	memcpy(&word, bytes + (cause->address & SECOND_WORD) + offset, sizeof(word));
	return word;
}

static uint32_t word(const struct futex_evidence *evidence, int offset)
{
	return word_at(evidence->cause, evidence->bytes, offset);
}

static bool is_aligned(const struct wait_cause *cause)
{
	return !(cause->address & SECOND_WORD);
}

static bool called_from(const struct stack *stack, const char *name)
{
	for (size_t i = 0; stack && i < MIN(stack->depth, LIBC_FRAMES); i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->role != FRAME_RUNTIME && frame->role != FRAME_LIBRARY)
			return false;
		if (strstr(frame->function, name))
			return true;
	}
	return false;
}

static bool is_made_in(const struct futex_evidence *evidence, const char *name)
{
	return evidence->function && strstr(evidence->function, name);
}

bool is_in_condition_wait(const struct stack *stack)
{
	return called_from(stack, "pthread_cond_") || called_from(stack, "sem_");
}

/* From 2.41 a condition variable waits on a counter, which at times looks like waiting readers. */
static bool only_looks_like_readers(const struct futex_evidence *evidence)
{
	return evidence->cause->shape == SHAPE_READERS && evidence->bytes &&
	       (!is_aligned(evidence->cause) || (word(evidence, RWLOCK_WRITERS_WORD) & ~2U) != 1);
}

/* In a stripped static binary the owner must be a live thread: nothing else vouches for it. */
static bool looks_like_glibc_mutex(const struct futex_evidence *evidence)
{
	uint32_t owner = word(evidence, GLIBC_OWNER), users = word(evidence, GLIBC_USERS);

	return is_aligned(evidence->cause) && owner && owner <= MAX_TID && users &&
	       users < MAX_PLAUSIBLE_COUNT && word(evidence, GLIBC_COUNT) < MAX_PLAUSIBLE_COUNT &&
	       !(word(evidence, GLIBC_KIND) & ~GLIBC_KIND_BITS) &&
	       (evidence->origin == ORIGIN_LIBC ||
		g_hash_table_contains(evidence->threads, NUMBER_KEY(owner)));
}

static enum futex_use identify_glibc(const struct futex_evidence *evidence)
{
	const struct stack *stack = evidence->stack;
	bool owner_in_word = evidence->cause->shape == SHAPE_FLAGGED;
	enum futex_use mutex = owner_in_word ? FUTEX_OWNED_MUTEX : FUTEX_GLIBC_MUTEX;
	bool is_plain_wait = !(evidence->cause->flags & CAUSE_BITSET);

	if (called_from(stack, "pthread_rwlock_"))
		return FUTEX_GLIBC_RWLOCK;
	/* A join waits on a tid, which may look like that too. */
	if (only_looks_like_readers(evidence) && (evidence->cause->flags & CAUSE_SHARED) &&
	    !is_in_condition_wait(stack))
		return stack ? FUTEX_JOIN : FUTEX_UNDECIDED;
	/* Up to 2.32 it makes that call itself, and with no bitset. */
	if (is_made_in(evidence, "pthread_cond_wait") ||
	    is_made_in(evidence, "pthread_cond_timedwait") || only_looks_like_readers(evidence))
		return FUTEX_CONDITION;
	if (called_from(stack, "pthread_barrier_"))
		return FUTEX_JOIN;
	if (called_from(stack, "lll_lock_wait_private"))
		return FUTEX_GLIBC_INTERNAL;
	if (called_from(stack, "pthread_mutex_"))
		return mutex;
	/* A condition variable's own wait has a bitset; taking the mutex back has none. */
	if (!is_plain_wait && is_in_condition_wait(stack))
		return FUTEX_CONDITION;
	if (evidence->bytes && (owner_in_word || evidence->cause->shape == SHAPE_TWO) &&
	    looks_like_glibc_mutex(evidence))
		return mutex;
	return FUTEX_UNDECIDED;
}

/* musl's semaphores wait on the same values as its rwlocks, but mark sharing the other way. */
static enum futex_use identify_musl(const struct futex_evidence *evidence)
{
	const struct wait_cause *cause = evidence->cause;
	uint32_t shared = cause->flags & CAUSE_SHARED ? MUSL_SHARED : 0;

	if (cause->shape != SHAPE_FLAGGED || (cause->flags & CAUSE_BITSET) || !evidence->bytes)
		return FUTEX_UNDECIDED;
	/* A FILE's lock has its owner's tid, and the bit below the top one for waiters. */
	if ((word(evidence, 0) & ~TID_MASK) == MUSL_FILE_WAITERS &&
	    g_hash_table_contains(evidence->threads, NUMBER_KEY(word(evidence, 0) & TID_MASK)))
		return FUTEX_OWNED_MUTEX;
	if (called_from(evidence->stack, "sem_"))
		return FUTEX_CONDITION;
	if (!word(evidence, MUSL_WAITERS) || word(evidence, MUSL_WAITERS) > MAX_PLAUSIBLE_COUNT)
		return FUTEX_UNDECIDED;
	if (is_aligned(cause))
		return word(evidence, MUSL_THIRD_WORD) == shared ? FUTEX_MUSL_RWLOCK
								 : FUTEX_UNDECIDED;
	if ((word(evidence, MUSL_TYPE) & ~MUSL_TYPE_BITS) != shared ||
	    word(evidence, MUSL_THIRD_WORD) || word(evidence, 0) == UINT32_MAX)
		return FUTEX_UNDECIDED;
	return word(evidence, MUSL_TYPE) & MUSL_TYPE_BITS ? FUTEX_OWNED_MUTEX : FUTEX_MUSL_MUTEX;
}

static enum futex_use identify_lock(const struct futex_evidence *evidence)
{
	if (!evidence->cause->address)
		return FUTEX_UNDECIDED;
	if (evidence->cause->shape == SHAPE_PI)
		return FUTEX_OWNED_MUTEX;

	enum futex_use use =
		evidence->libc == LIBC_MUSL ? FUTEX_UNDECIDED : identify_glibc(evidence);

	return use != FUTEX_UNDECIDED || evidence->libc == LIBC_GLIBC ? use
								      : identify_musl(evidence);
}

/* A wait of glibc's with no bitset, on a value that none of today's locks has. */
static enum futex_use identify_plain(const struct futex_evidence *evidence)
{
	/* Up to 2.24 its waiters wait on a counter, which does not lead to the lock. */
	if (is_made_in(evidence, "rwlock"))
		return FUTEX_UNDECIDED;
	if (is_made_in(evidence, "barrier"))
		return FUTEX_JOIN;
	return evidence->cause->shape == SHAPE_ZERO || is_made_in(evidence, "pthread_cond_")
		       ? FUTEX_CONDITION
		       : FUTEX_JOIN;
}

/* For a wait in the C library that is not known to be for a lock. */
static enum futex_use identify_other(const struct futex_evidence *evidence)
{
	const struct wait_cause *cause = evidence->cause;

	if (evidence->libc == LIBC_MUSL) {
		/* A condition variable waits on a word at an odd offset; a join, on the thread's.
		 */
		if (cause->shape == SHAPE_TWO)
			return is_aligned(cause) ? FUTEX_JOIN : FUTEX_CONDITION;
		return cause->shape == SHAPE_FLAGGED ? FUTEX_UNDECIDED : FUTEX_JOIN;
	}
	if (!(cause->flags & CAUSE_BITSET))
		return cause->address ? FUTEX_UNDECIDED : identify_plain(evidence);
	/* A join waits for the kernel to clear a tid. */
	if ((cause->flags & CAUSE_SHARED) && cause->shape != SHAPE_ZERO)
		return cause->address && !evidence->stack ? FUTEX_UNDECIDED : FUTEX_JOIN;
	return cause->address ? FUTEX_UNDECIDED : FUTEX_CONDITION;
}

/* In a stripped static binary: the waits of glibc's and of musl's condition variables. */
static enum futex_use identify_by_shape(const struct wait_cause *cause)
{
	if (cause->flags & CAUSE_SHARED)
		return FUTEX_UNDECIDED;
	if (cause->flags & CAUSE_BITSET)
		return cause->address ? FUTEX_UNDECIDED : FUTEX_CONDITION;
	return cause->shape == SHAPE_TWO && !is_aligned(cause) ? FUTEX_CONDITION : FUTEX_UNDECIDED;
}

static enum futex_use identify_usual(const struct futex_evidence *evidence)
{
	if (evidence->origin == ORIGIN_ELSEWHERE)
		return FUTEX_BARE;

	enum futex_use use = identify_lock(evidence);

	if (use != FUTEX_UNDECIDED)
		return use;
	return evidence->origin == ORIGIN_LIBC ? identify_other(evidence)
					       : identify_by_shape(evidence->cause);
}

static bool is_static_guard(const struct futex_evidence *evidence)
{
	return evidence->cause->shape == SHAPE_GUARD && evidence->is_static &&
	       is_aligned(evidence->cause) && evidence->cause->flags == CAUSE_SHARED;
}

enum futex_use identify_futex(const struct futex_evidence *evidence)
{
	struct wait_cause cause = *evidence->cause;
	struct futex_evidence plain = *evidence;

	if (is_static_guard(evidence))
		return FUTEX_STATIC_GUARD;
	if (evidence->is_in_once && (cause.shape == SHAPE_ONCE || cause.shape == SHAPE_THREE))
		return FUTEX_ONCE;
	/* Any counter may pass those values. */
	if (cause.shape == SHAPE_GUARD || cause.shape == SHAPE_ONCE) {
		cause.shape = SHAPE_OTHER;
		cause.address = 0;
	}
	plain.cause = &cause;
	return identify_usual(&plain);
}

remote_addr futex_lock_address(enum futex_use use, const struct wait_cause *cause)
{
	if (use == FUTEX_GLIBC_RWLOCK && cause->shape != SHAPE_READERS)
		return lock_slot(cause->address) - RWLOCK_PHASE_WORD;
	return use == FUTEX_GLIBC_INTERNAL || use == FUTEX_ONCE ? cause->address
								: lock_slot(cause->address);
}

pid_t futex_owner(enum futex_use use, const struct wait_cause *cause, const uint8_t *bytes,
		  const char **reason)
{
	int to_start = (int)(int64_t)(futex_lock_address(use, cause) - cause->address);
	uint32_t owner = 0;

	*reason = "the lock was changing hands";
	if (use == FUTEX_GLIBC_MUTEX) {
		owner = word_at(cause, bytes, 0) ? word_at(cause, bytes, GLIBC_OWNER) : 0;
	} else if (use == FUTEX_OWNED_MUTEX) {
		owner = word_at(cause, bytes, 0) & TID_MASK;
		if (!owner && (word_at(cause, bytes, 0) & OWNER_DIED_BIT))
			return OWNER_DIED;
	} else if (use == FUTEX_GLIBC_RWLOCK) {
		owner = word_at(cause, bytes, to_start + RWLOCK_WRITER);
		*reason = "readers hold it, and a rwlock does not record its readers";
	} else if (use == FUTEX_GLIBC_INTERNAL) {
		*reason = "the C library's internal locks do not record a thread id";
	} else if (use == FUTEX_STATIC_GUARD || use == FUTEX_ONCE) {
		*reason = "the lock records no owner, and no thread was found in the initialiser";
	} else {
		*reason = "musl does not record the owner of a default mutex or of a rwlock";
	}
	return owner <= MAX_TID ? (pid_t)owner : 0;
}

uint64_t futex_internal_owner(const struct wait_cause *cause, const uint8_t *bytes)
{
	uint64_t owner;

	memcpy(&owner, bytes + GLIBC_OWNER, sizeof(owner));
	return is_aligned(cause) && word_at(cause, bytes, 0) && word_at(cause, bytes, GLIBC_COUNT)
		       ? owner
		       : 0;
}

unsigned int futex_readers(enum futex_use use, uint32_t word)
{
	if (use == FUTEX_MUSL_RWLOCK)
		return (word & MUSL_WRITER) == MUSL_WRITER ? 0 : word & MUSL_WRITER;
	return use == FUTEX_GLIBC_RWLOCK && !(word & GLIBC_WRITE_PHASE) ? word >> GLIBC_READER_SHIFT
									: 0;
}
