#include "runtime/rust/locks.h"

#include <sys/syscall.h>

#include "runtime/rust/wait_frames.h"
#include "symbols/unwind.h"

#define MAX_VERDICTS (4 * MAX_LOCKS)
#define MAX_REFINED_WAITS 65536
/* The frames that tell are the innermost. */
#define INNER_STACK_BYTES 4096
/* In a parking_lot lock that has waiters, one of these is set. */
#define PARKED_BITS 3
/* Marks a site at which waits of several kinds were seen. */
#define MIXED (-1)

/* A wait that BPF did not know to be for a lock. */
struct refined_wait {
	remote_addr stack_pointer;
	remote_addr futex;
	struct wait_cause cause;
};

struct rust_locks {
	const struct runtime_context *context;
	struct rust_code syscall;
	/* An enum rust_wait by site and address; and by site alone, for locks with no sample. */
	GHashTable *verdicts;
	GHashTable *refined; /* struct refined_wait, by thread pointer */
	GHashTable *identities;
};

struct rust_locks *rust_locks_new(const struct runtime_context *context, struct rust_code syscall)
{
	struct rust_locks *locks = g_new(struct rust_locks, 1);

	*locks = (struct rust_locks){context, syscall, g_hash_table_new(NULL, NULL),
				     g_hash_table_new_full(NULL, NULL, NULL, g_free),
				     lock_table_new()};
	return locks;
}

void rust_locks_free(struct rust_locks *locks)
{
	g_hash_table_unref(locks->verdicts);
	g_hash_table_unref(locks->refined);
	g_hash_table_unref(locks->identities);
	g_free(locks);
}

static void *verdict_key(const struct wait_cause *cause, remote_addr address)
{
	return NUMBER_KEY(
		hash_mix(hash_mix(cause->class << 8 | cause->shape, cause->site), address));
}

static int verdict(const struct rust_locks *locks, const struct wait_cause *cause,
		   remote_addr address)
{
	return GPOINTER_TO_INT(g_hash_table_lookup(locks->verdicts, verdict_key(cause, address)));
}

static void remember(struct rust_locks *locks, const struct wait_cause *cause, enum rust_wait wait)
{
	/* Later samples and sweeps bring back those that matter. */
	if (g_hash_table_size(locks->verdicts) >= MAX_VERDICTS)
		g_hash_table_remove_all(locks->verdicts);

	int by_site = verdict(locks, cause, 0);

	if (cause->address)
		g_hash_table_insert(locks->verdicts, verdict_key(cause, cause->address),
				    GINT_TO_POINTER(wait));
	if (cause->class != CAUSE_FUTEX)
		g_hash_table_insert(
			locks->verdicts, verdict_key(cause, 0),
			GINT_TO_POINTER(!by_site || by_site == (int)wait ? (int)wait : MIXED));
}

/* A wait from before BPF knew the runtime still has the kernel's cause. */
static bool is_rusts(const struct rust_locks *locks, const struct wait_cause *cause)
{
	if (cause->class == CAUSE_FUTEX)
		return cause->site - locks->syscall.start < locks->syscall.size &&
		       !(cause->flags & CAUSE_SHARED);
	return cause->class == CAUSE_RUNTIME_LOCK ||
	       (cause->class == CAUSE_RUNTIME_CALL && cause->syscall == SYS_futex);
}

/* Goes by symbols alone, so that debug information changes no verdict. 0 if there is no stack. */
static enum rust_wait read_frames(const struct rust_locks *locks, const struct thread_view *waiter)
{
	const struct runtime_context *context = locks->context;
	g_autoptr(GPtrArray) frames = frame_list_new();
	struct stack_copy stack = waiter->stack;
	uint8_t bytes[INNER_STACK_BYTES];

	if (waiter->blocked_tid) {
		stack = (struct stack_copy){waiter->regs->value[USER_SP], bytes, 0};
		stack.size = process_read_some(context->process, stack.base, bytes, sizeof(bytes));
		if (!process_thread_is_at(context->process, waiter->blocked_tid, waiter->regs))
			return 0;
	}
	if (!stack.size)
		return 0;
	stack.size = MIN(stack.size, sizeof(bytes));
	address_space_set_line_effort(context->space, LINES_NONE);
	unwind_stack(context->space, waiter->regs, &stack, frames);
	return rust_wait_in(frames, (uint32_t)waiter->regs->value[THIRD_ARGUMENT] == RUST_PARKED);
}

/* The key's place is the compiler's choice, so a thread that stands still must bear it out. */
static remote_addr parking_key(const struct rust_locks *locks, const struct thread_view *waiter,
			       const struct wait_cause *cause)
{
	const struct process *process = locks->context->process;
	remote_addr futex = waiter->regs->value[FIRST_ARGUMENT];
	uint8_t states[2] = {0};

	if (!waiter->blocked_tid)
		return cause->class == CAUSE_RUNTIME_LOCK ? cause->address : 0;

	remote_addr key = process_word(process, futex - RUST_KEY_BEFORE_FUTEX);

	/* A writer that waits for the readers to leave is parked one byte further on. */
	process_read(process, key & ~1ULL, states, sizeof(states));
	return (states[0] | states[key & 1]) & PARKED_BITS ? key : 0;
}

static enum rust_shape shape_of(enum rust_wait wait)
{
	static const enum rust_shape shapes[] = {
		[RUST_WAIT_UNKNOWN] = RUST_IN_UNKNOWN,	  [RUST_WAIT_CONDVAR] = RUST_IN_CONDVAR,
		[RUST_WAIT_PARK] = RUST_IN_PARK,	  [RUST_WAIT_SEND] = RUST_IN_SEND,
		[RUST_WAIT_JOIN] = RUST_IN_JOIN,	  [RUST_WAIT_PARKING_MUTEX] = RUST_ON_KEY,
		[RUST_WAIT_PARKING_RWLOCK] = RUST_ON_KEY,
	};

	return shapes[wait];
}

static void remember_refined(struct rust_locks *locks, const struct user_regs *regs,
			     const struct wait_cause *cause)
{
	const struct refined_wait wait = {regs->value[USER_SP], regs->value[FIRST_ARGUMENT],
					  *cause};

	if (g_hash_table_size(locks->refined) >= MAX_REFINED_WAITS)
		g_hash_table_remove_all(locks->refined);
	g_hash_table_insert(locks->refined, NUMBER_KEY(regs->thread_pointer),
			    g_memdup2(&wait, sizeof(wait)));
}

bool rust_locks_study(struct rust_locks *locks, const struct thread_view *waiter,
		      struct wait_cause *cause)
{
	enum rust_wait wait = is_rusts(locks, cause) ? read_frames(locks, waiter) : 0;
	remote_addr address = is_parking_lock(wait) ? parking_key(locks, waiter, cause)
			      : is_rust_lock(wait)  ? waiter->regs->value[FIRST_ARGUMENT]
						    : 0;

	if (!wait)
		return false;
	if (is_rust_lock(wait) && !address)
		wait = RUST_WAIT_UNKNOWN;
	g_hash_table_remove(locks->refined, NUMBER_KEY(waiter->regs->thread_pointer));
	/* BPF has it in the right queue, and a hand-over will come with this cause. */
	if (cause->class == CAUSE_RUNTIME_LOCK ? wait != RUST_WAIT_UNKNOWN
					       : address && cause->address == address) {
		remember(locks, cause, wait);
		return false;
	}
	if (cause->class == CAUSE_RUNTIME_CALL)
		remember(locks, cause, wait);
	if (cause->class == CAUSE_RUNTIME_CALL && !address && cause->shape == shape_of(wait))
		return false;
	cause->class = address ? CAUSE_RUNTIME_LOCK : CAUSE_RUNTIME_CALL;
	cause->shape = shape_of(wait);
	cause->address = address;
	cause->site = wait;
	if (address) {
		remember(locks, cause, wait);
		remember_refined(locks, waiter->regs, cause);
	}
	return true;
}

static enum rust_wait wait_of(const struct rust_locks *locks, const struct wait_cause *cause)
{
	if (cause->class == CAUSE_RUNTIME_CALL) {
		if (verdict(locks, cause, 0) == RUST_WAIT_UNKNOWN)
			return RUST_WAIT_UNKNOWN;
		for (enum rust_wait wait = RUST_WAIT_UNKNOWN; !is_rust_lock(wait); wait++)
			if (shape_of(wait) == cause->shape)
				return wait;
		return RUST_WAIT_UNKNOWN;
	}

	int wait = verdict(locks, cause, cause->address) ?: verdict(locks, cause, 0);

	/* Such a wait is read at the first sweep, so one with no verdict has ended before that. */
	if (!wait && cause->class == CAUSE_FUTEX &&
	    (cause->flags & CAUSE_BITSET || cause->shape == SHAPE_ONCE ||
	     (cause->shape == SHAPE_OTHER && cause->flags & CAUSE_TIMED)))
		return RUST_WAIT_CONDVAR;
	return wait > 0 ? (enum rust_wait)wait : RUST_WAIT_UNKNOWN;
}

static remote_addr lock_address(const struct wait_cause *cause, enum rust_wait wait)
{
	bool is_lowered = cause->class == CAUSE_RUNTIME_LOCK && cause->shape == RUST_ON_WRITER;

	if (wait == RUST_WAIT_PARKING_RWLOCK)
		return lock_slot(cause->address);
	return cause->address + (is_lowered ? RUST_WRITERS_WORD : 0) -
	       (wait == RUST_WAIT_WRITE ? RUST_WRITERS_WORD : 0);
}

static const struct lock_identity *identity_of(struct rust_locks *locks, remote_addr address,
					       enum rust_wait wait)
{
	const char *type = wait == RUST_WAIT_ONCE					? "once"
			   : wait == RUST_WAIT_MUTEX || wait == RUST_WAIT_PARKING_MUTEX ? "mutex"
											: "rwlock";
	bool is_new = !g_hash_table_contains(locks->identities, NUMBER_KEY(address));

	if (is_new && g_hash_table_size(locks->identities) >= MAX_LOCKS)
		g_hash_table_remove_all(locks->identities);

	struct lock_identity *lock = lock_table_get(locks->identities, address, WAIT_LOCK, type);

	if (is_new)
		lock->name = address_space_variable_at(locks->context->space, address);
	return lock;
}

bool rust_locks_explain(struct rust_locks *locks, const struct wait_cause *cause,
			struct wait_meaning *out)
{
	if (!is_rusts(locks, cause))
		return false;

	enum rust_wait wait = wait_of(locks, cause);

	*out = (struct wait_meaning){WAIT_IDLE, ACTIVITY_WAITING_FOR_WORK,
				     .timed = cause->flags & CAUSE_TIMED};
	if (is_rust_lock(wait)) {
		out->kind = WAIT_LOCK;
		out->activity = ACTIVITY_LOCKING;
		out->lock = identity_of(locks, lock_address(cause, wait), wait);
	} else if (wait == RUST_WAIT_SEND) {
		out->activity = ACTIVITY_WAITING_FOR_ROOM;
	} else if (wait == RUST_WAIT_JOIN) {
		out->activity = ACTIVITY_JOINING;
	}
	if (wait == RUST_WAIT_UNKNOWN)
		*out = (struct wait_meaning){.kind = WAIT_UNKNOWN};
	return true;
}

remote_addr rust_awaited_lock(struct rust_locks *locks, const struct raw_thread_state *thread)
{
	if (thread->phase != PHASE_BLOCKED || !is_rusts(locks, &thread->cause))
		return 0;

	const struct refined_wait *refined =
		g_hash_table_lookup(locks->refined, NUMBER_KEY(thread->regs.thread_pointer));
	bool is_refined = refined && thread->cause.class != CAUSE_RUNTIME_LOCK &&
			  refined->stack_pointer == thread->regs.value[USER_SP] &&
			  refined->futex == thread->regs.value[FIRST_ARGUMENT];
	const struct wait_cause *cause = is_refined ? &refined->cause : &thread->cause;
	enum rust_wait wait = wait_of(locks, cause);

	return is_rust_lock(wait) ? lock_address(cause, wait) : 0;
}
