/* The runtime interface for native code, on glibc and musl. */
#include <string.h>

#include "runtime/native/dead_ends.h"
#include "runtime/native/forks.h"
#include "runtime/native/futex.h"
#include "runtime/native/owners.h"
#include "runtime/native/syscalls.h"
#include "symbols/unwind.h"

#define MAX_VERDICTS (4 * MAX_LOCKS)
#define GUARD_PREFIX "guard variable for "

struct native {
	const struct runtime_context *context;
	/*
	 * An enum futex_use for each futex that a sample identified. The same again without the
	 * address covers the locks, taken by the same code, that no sample reached.
	 */
	GHashTable *verdicts;
	GHashTable *locks;
	struct owners *owners;
	struct forks *forks;
	struct dead_end dead_end;
};

static enum runtime_match native_open(const struct runtime_context *context,
				      struct runtime_facts *facts, void **state)
{
	struct native *native = g_new(struct native, 1);

	(void)facts;
	*native = (struct native){context, g_hash_table_new(NULL, NULL), lock_table_new(),
				  .owners = owners_new(context), .forks = forks_new(context)};
	*state = native;
	return RUNTIME_READY;
}

static void native_close(void *state)
{
	struct native *native = state;

	g_hash_table_unref(native->verdicts);
	g_hash_table_unref(native->locks);
	owners_free(native->owners);
	forks_free(native->forks);
	g_free(native);
}

static void native_list_threads(void *state)
{
	struct native *native = state;

	native->dead_end = (struct dead_end){0};
	owners_begin_sweep(native->owners);
}

static void *verdict_key(const struct wait_cause *cause, remote_addr address)
{
	return NUMBER_KEY(hash_mix(hash_mix(hash_mix(0, cause->site), address),
				   (uint64_t)cause->shape << 32 | cause->flags));
}

static enum futex_use verdict(const struct native *native, const struct wait_cause *cause,
			      remote_addr address)
{
	return GPOINTER_TO_INT(g_hash_table_lookup(native->verdicts, verdict_key(cause, address)));
}

/* In a static binary, by the names of the functions that make the C library's futex calls. */
static bool is_libc_function(const char *name)
{
	return g_str_has_prefix(name, "__") || g_str_has_prefix(name, "pthread_") ||
	       g_str_equal(name, "sccp");
}

static enum futex_origin origin_of(const struct module *module, const struct symbol *function)
{
	if (!module || !module->binary)
		return ORIGIN_ELSEWHERE;

	bool has_libc = binary_libc(module->binary) != LIBC_UNKNOWN;

	/* Rust and C++'s futures make their own futex calls through syscall(). */
	if (!binary_is_static(module->binary))
		return has_libc && !(function && g_str_equal(function->name, "syscall"))
			       ? ORIGIN_LIBC
			       : ORIGIN_ELSEWHERE;
	if (!has_libc)
		return function ? ORIGIN_ELSEWHERE : ORIGIN_STRIPPED_STATIC;
	return !function || is_libc_function(function->name) ? ORIGIN_LIBC : ORIGIN_ELSEWHERE;
}

static struct futex_evidence gather(const struct native *native, const struct wait_cause *cause)
{
	const struct module *module = address_space_code_at(native->context->space, cause->site);
	const struct symbol *function =
		module && module->binary
			? binary_symbol_at(module->binary, cause->site - module->bias)
			: NULL;

	return (struct futex_evidence){
		.cause = cause,
		.origin = origin_of(module, function),
		.function = function ? function->name : NULL,
		.libc = module && module->binary ? binary_libc(module->binary) : LIBC_UNKNOWN,
		.threads = native->context->threads,
		.is_static = cause->shape == SHAPE_GUARD &&
			     address_space_is_static(native->context->space, cause->address),
		.is_in_once = cause->shape == SHAPE_ONCE && module &&
			      is_once_code(module->binary, cause->site - module->bias),
	};
}

/* musl's pthread_once makes its wait through a helper. */
static bool is_called_by_once(const struct native *native, const struct wait_cause *cause,
			      const struct stack *stack)
{
	const struct module *module = address_space_code_at(native->context->space, cause->site);

	return module && cause->shape == SHAPE_THREE && stack && stack->depth > 1 &&
	       stack->frames[1]->role == FRAME_RUNTIME &&
	       is_once_code(module->binary, stack->frames[1]->address);
}

static void remember(struct native *native, const struct wait_cause *cause, remote_addr address,
		     enum futex_use use)
{
	/* Later samples and sweeps bring back those that matter. */
	if (g_hash_table_size(native->verdicts) >= MAX_VERDICTS)
		g_hash_table_remove_all(native->verdicts);
	g_hash_table_insert(native->verdicts, verdict_key(cause, address), GINT_TO_POINTER(use));
}

static void native_study_wait(void *state, const struct thread_view *waiter,
			      const struct stack *stack)
{
	struct native *native = state;
	const struct wait_cause *cause = waiter->cause;

	if (cause->class != CAUSE_FUTEX || !cause->address)
		return;

	struct futex_evidence evidence = gather(native, cause);

	evidence.stack = stack;
	evidence.bytes = waiter->lock_bytes;
	evidence.is_in_once |=
		evidence.libc == LIBC_MUSL && is_called_by_once(native, cause, stack);

	enum futex_use use = identify_futex(&evidence);
	enum futex_use by_site = verdict(native, cause, 0);

	if (use == FUTEX_UNDECIDED || use == FUTEX_BARE)
		return;
	remember(native, cause, cause->address, use);
	/* musl makes every kind of wait from one instruction, so its site proves nothing. */
	if (evidence.libc == LIBC_GLIBC && use != FUTEX_STATIC_GUARD)
		remember(native, cause, 0,
			 by_site == FUTEX_UNDECIDED || by_site == use ? use : FUTEX_BARE);
}

static enum futex_use use_of(const struct native *native, const struct wait_cause *cause)
{
	enum futex_use use =
		cause->address ? verdict(native, cause, cause->address) ?: verdict(native, cause, 0)
			       : FUTEX_UNDECIDED;

	if (use != FUTEX_UNDECIDED)
		return use;

	struct futex_evidence evidence = gather(native, cause);

	return identify_futex(&evidence);
}

static const char *type_of(enum futex_use use)
{
	if (use == FUTEX_STATIC_GUARD || use == FUTEX_ONCE)
		return use == FUTEX_ONCE ? "once" : "static_init";
	return use == FUTEX_GLIBC_RWLOCK || use == FUTEX_MUSL_RWLOCK ? "rwlock" : "mutex";
}

/* A guard goes by the variable that it guards. */
static char *name_of(const struct native *native, remote_addr address)
{
	g_autofree char *name = address_space_variable_at(native->context->space, address);

	return name && g_str_has_prefix(name, GUARD_PREFIX) ? g_strdup(name + strlen(GUARD_PREFIX))
							    : g_steal_pointer(&name);
}

static const struct lock_identity *lock_of(struct native *native, enum futex_use use,
					   const struct wait_cause *cause)
{
	remote_addr address = futex_lock_address(use, cause);
	bool is_new = !g_hash_table_contains(native->locks, NUMBER_KEY(address));

	if (is_new && g_hash_table_size(native->locks) >= MAX_LOCKS)
		g_hash_table_remove_all(native->locks);

	struct lock_identity *lock =
		lock_table_get(native->locks, address, WAIT_LOCK, type_of(use));

	if (is_new)
		lock->name = name_of(native, address);
	return lock;
}

static struct wait_meaning futex_meaning(struct native *native, const struct wait_cause *cause)
{
	enum futex_use use = use_of(native, cause);
	const struct lock_identity *lock = futex_is_lock(use) ? lock_of(native, use, cause) : NULL;

	if (lock)
		return (struct wait_meaning){WAIT_LOCK, ACTIVITY_LOCKING, lock,
					     cause->flags & CAUSE_TIMED};
	if (use == FUTEX_CONDITION)
		return (struct wait_meaning){.kind = WAIT_IDLE,
					     .activity = ACTIVITY_WAITING_FOR_WORK,
					     .timed = cause->flags & CAUSE_TIMED};
	if (use == FUTEX_JOIN)
		return (struct wait_meaning){.kind = WAIT_IDLE, .activity = ACTIVITY_JOINING};
	return (struct wait_meaning){.kind = WAIT_UNKNOWN};
}

static bool native_explain(void *state, const struct wait_cause *cause, struct wait_meaning *out)
{
	*out = cause->class == CAUSE_FUTEX ? futex_meaning(state, cause) : kernel_meaning(cause);
	return true;
}

/* From glibc 2.41, only the frames tell a process-shared condition variable from a join. */
static enum activity native_refine_activity(void *state, const struct thread_view *holder,
					    const struct stack *stack, enum activity activity)
{
	(void)state;
	(void)holder;
	return activity == ACTIVITY_JOINING && is_in_condition_wait(stack)
		       ? ACTIVITY_WAITING_FOR_WORK
		       : activity;
}

static struct holder holder_elsewhere(const struct runtime_context *context, pid_t owner)
{
	struct holder holder = {.status = HOLDER_ELSEWHERE,
				.recorded_tid = owner,
				.unknown_reason = "it is in another process that shares the lock"};
	int syscall = process_neighbour_syscall(context->process, owner);
	struct wait_cause cause = {.class = CAUSE_SYSCALL, .syscall = syscall};

	if (syscall >= 0)
		holder.activity = kernel_meaning(&cause).activity;
	return holder;
}

static thread_id native_joined_thread(void *state, const struct raw_thread_state *thread)
{
	return joined_by(((const struct native *)state)->context, thread);
}

/* A signal handler may end a wait on a semaphore, and another process one on a shared futex. */
static bool is_stuck_on_fellow(void *state, const struct raw_thread_state *thread)
{
	const struct native *native = state;

	if (thread->cause.class != CAUSE_FUTEX)
		return false;

	enum futex_use use = use_of(native, &thread->cause);

	if (thread->cause.flags & CAUSE_SHARED)
		return use == FUTEX_STATIC_GUARD || joined_by(native->context, thread);
	return futex_is_lock(use) || use == FUTEX_JOIN;
}

static struct holder living_holder(const struct native *native,
				   const struct raw_thread_state *thread, enum holder_place place)
{
	return (struct holder){HOLDER_ALIVE, place, thread->who.serial,
			       .joined = joined_by(native->context, thread)};
}

static struct holder unrecorded_holder(struct native *native, enum futex_use use,
				       const struct wait_cause *cause, const uint8_t *bytes,
				       const char *reason)
{
	const struct runtime_context *context = native->context;
	remote_addr lock = futex_lock_address(use, cause);
	unsigned int readers = futex_readers(use, process_word(context->process, lock));
	bool is_initialiser = use == FUTEX_STATIC_GUARD || use == FUTEX_ONCE;
	thread_id found = readers || is_initialiser ? owners_find(native->owners, use, lock) : 0;
	uint64_t pthread = use == FUTEX_GLIBC_INTERNAL ? futex_internal_owner(cause, bytes) : 0;

	if (found || pthread) {
		for_each_value(const struct raw_thread_state, thread, context->threads) {
			if (thread->who.serial == found)
				return living_holder(native, thread, PLACE_INSIDE);
			if (pthread && thread->regs.thread_pointer - pthread < PTHREAD_REACH)
				return living_holder(native, thread, PLACE_UNKNOWN);
		}
	}

	bool cannot_release = are_all_stuck(&native->dead_end, context, is_stuck_on_fellow, native);

	return (struct holder){
		.unknown_reason = reason,
		.readers = readers,
		.cannot_release = cannot_release,
		.is_inherited = cannot_release && g_hash_table_size(context->threads) == 1 &&
				forks_left_threads_behind(native->forks),
	};
}

static bool native_find_holder(void *state, const struct wait_cause *cause, struct holder *out)
{
	struct native *native = state;
	const struct runtime_context *context = native->context;
	uint8_t bytes[LOCK_BYTES];
	const char *reason;

	*out = (struct holder){.unknown_reason = "the lock's memory could not be read"};
	if (cause->class != CAUSE_FUTEX ||
	    !process_read(context->process, lock_slot(cause->address), bytes, sizeof(bytes)))
		return true;

	enum futex_use use = use_of(native, cause);
	pid_t owner = futex_owner(use, cause, bytes, &reason);
	const struct raw_thread_state *thread =
		g_hash_table_lookup(context->threads, NUMBER_KEY(owner));

	if (thread)
		*out = living_holder(native, thread, PLACE_UNKNOWN);
	else if (owner == OWNER_DIED)
		*out = (struct holder){.status = HOLDER_EXITED};
	else if (owner && (cause->flags & CAUSE_SHARED))
		*out = holder_elsewhere(context, owner);
	else if (owner)
		*out = forks_missing_holder(native->forks, owner, cause->address);
	else
		*out = unrecorded_holder(native, use, cause, bytes, reason);
	return true;
}

static void native_add_blame(void *state, GArray *blames)
{
	owners_blame_readers(((struct native *)state)->owners, blames);
}

static void native_add_frames(void *state, const struct thread_view *thread, GPtrArray *frames)
{
	const struct native *native = state;

	if (!thread->stack.size)
		return;
	unwind_stack(native->context->space, thread->regs, &thread->stack, frames);
	if (thread->sampled_tid)
		owners_study(native->owners, thread);
}

const struct runtime_ops native_runtime = {
	.name = "native",
	.open = native_open,
	.close = native_close,
	.list_threads = native_list_threads,
	.study_wait = native_study_wait,
	.explain = native_explain,
	.refine.activity = native_refine_activity,
	.find_holder = native_find_holder,
	.add_frames = native_add_frames,
	.add_blame = native_add_blame,
	.joined_thread = native_joined_thread,
};
