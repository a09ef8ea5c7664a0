#include "runtime/python/holders.h"

#include "runtime/native/forks.h"
#include "runtime/python/locks.h"
#include "runtime/python/refine.h"
#include "runtime/python/values.h"

/* For one sweep. With more threads than fit, a Lock's holder may be unknown. */
static const double SEARCH_SECONDS = 0.05;
/* In place of a pthread, for a Lock that several seem to hold. */
#define SEVERAL 1
#define RLOCK_OWNER 8

struct python_holders {
	struct forks *forks;
	GHashTable *entered; /* a pthread, by lock; NULL until this sweep needs it */
	enum {
		STUCK_UNKNOWN,
		STUCK_ALL,
		STUCK_NOT_ALL
	} stuck;
};

struct python_holders *python_holders_new(const struct runtime_context *context)
{
	return g_memdup2(&(struct python_holders){.forks = forks_new(context)},
			 sizeof(struct python_holders));
}

void python_holders_begin_sweep(struct python_holders *holders)
{
	g_clear_pointer(&holders->entered, g_hash_table_unref);
	holders->stuck = STUCK_UNKNOWN;
}

void python_holders_free(struct python_holders *holders)
{
	python_holders_begin_sweep(holders);
	forks_free(holders->forks);
	g_free(holders);
}

static python_ref lock_of_manager(const struct python_vm *vm, python_ref manager)
{
	return python_has_type(vm, manager, "Condition") ? python_attribute(vm, manager, "_lock")
							 : manager;
}

/* A thread gives up a Condition's lock while it waits, and until it has got that back. */
static python_ref released_by(const struct python *python, const struct python_raw_stack *stack)
{
	for (uint32_t i = 0; i < 2; i++)
		if (python_code_is(python_code_in(python, stack, i), "/threading.py", "wait"))
			return lock_of_manager(
				&python->vm,
				python_without_cell(&python->vm, stack->scopes[i].receiver));
	return 0;
}

static void add_holds(const struct python *python, uint64_t pthread, GHashTable *entered)
{
	g_autofree struct python_raw_stack *stack = python_stack_of(python, pthread);
	g_autoptr(GArray) managers = array_new(sizeof(python_ref), NULL);

	python_add_entered(&python->vm, python->codes, stack, managers, NULL);

	python_ref released = managers->len ? released_by(python, stack) : 0;

	for_each_element(const python_ref, manager, managers) {
		void *lock = NUMBER_KEY(lock_of_manager(&python->vm, *manager));
		uint64_t other = GPOINTER_TO_SIZE(g_hash_table_lookup(entered, lock));

		if (lock != NUMBER_KEY(released))
			g_hash_table_insert(
				entered, lock,
				NUMBER_KEY(other && other != pthread ? SEVERAL : pthread));
	}
}

static uint64_t entered_by(const struct python *python, python_ref lock)
{
	struct python_holders *holders = python->holders;

	if (!holders->entered) {
		double deadline = thread_cpu_seconds() + SEARCH_SECONDS;

		holders->entered = g_hash_table_new(NULL, NULL);
		for_each_value(const struct python_thread, thread, python->threads)
			if (thread_cpu_seconds() < deadline)
				add_holds(python, thread->pthread, holders->entered);
	}
	return GPOINTER_TO_SIZE(g_hash_table_lookup(holders->entered, NUMBER_KEY(lock)));
}

/* Its kind is unknown unless the thread is in a wait of Python's that has no timeout. */
static struct wait_meaning endless_wait(struct python *python,
					const struct raw_thread_state *thread)
{
	struct wait_cause cause = thread->cause;
	struct wait_meaning meaning;

	if (thread->phase != PHASE_BLOCKED || thread->time < thread->wait_start + MIN_AGREEMENT_NS)
		return (struct wait_meaning){.kind = WAIT_UNKNOWN};
	python_refine_cause(python, thread, &cause);
	return cause.shape != PYTHON_SYSTEM_CALL && python_explain(python, &cause, &meaning) &&
			       !meaning.timed
		       ? meaning
		       : (struct wait_meaning){.kind = WAIT_UNKNOWN};
}

static bool are_all_stuck(struct python *python)
{
	struct python_holders *holders = python->holders;

	if (holders->stuck)
		return holders->stuck == STUCK_ALL;
	holders->stuck = STUCK_NOT_ALL;
	for_each_value(const struct raw_thread_state, thread, python->context->threads) {
		const struct wait_meaning meaning = endless_wait(python, thread);

		if (meaning.kind != WAIT_LOCK && meaning.activity != ACTIVITY_JOINING)
			return false;
	}
	/* One that is not watched may be the holder. */
	if (g_hash_table_size(python->threads) <= g_hash_table_size(python->context->threads))
		holders->stuck = STUCK_ALL;
	return holders->stuck == STUCK_ALL;
}

thread_id python_joined_thread(void *state, const struct raw_thread_state *thread)
{
	struct python *python = state;
	const struct python_vm *vm = &python->vm;

	if (endless_wait(python, thread).activity != ACTIVITY_JOINING)
		return 0;

	g_autofree struct python_raw_stack *stack =
		python_stack_of(python, python_pthread(python, &thread->regs));
	python_ref joined = stack->depth ? stack->scopes[0].receiver : 0;

	return python_thread_id(python, python_number(vm, python_attribute(vm, joined, "_ident")));
}

static struct holder holder_by(struct python *python, uint64_t pthread, enum holder_place place)
{
	for_each_value(const struct raw_thread_state, thread, python->context->threads)
		if (python_pthread(python, &thread->regs) == pthread)
			return (struct holder){HOLDER_ALIVE, place, thread->who.serial,
					       .joined = python_joined_thread(python, thread)};
	if (!pthread || python_state_of(python, pthread))
		return (struct holder){.unknown_reason = "the lock was changing hands"};
	return (struct holder){HOLDER_EXITED,
			       .is_inherited = forks_left_threads_behind(python->holders->forks)};
}

static struct holder plain_holder(struct python *python, python_ref lock)
{
	uint64_t pthread = entered_by(python, lock);

	if (pthread > SEVERAL)
		return holder_by(python, pthread, PLACE_INSIDE);

	bool cannot_release = are_all_stuck(python);

	return (struct holder){
		.unknown_reason = "a Lock records no holder, and no thread is in a `with` "
				  "statement for it",
		.cannot_release = cannot_release,
		.is_inherited = cannot_release && forks_left_threads_behind(python->holders->forks),
	};
}

static struct holder owner_of(struct python *python, const struct wait_cause *cause)
{
	const struct python_vm *vm = &python->vm;
	python_ref import_lock = python_import_lock(python, cause->address);

	if (cause->shape == PYTHON_OBJECT_MUTEX)
		return (struct holder){.unknown_reason = "an object's own lock records no holder"};
	if (cause->shape == PYTHON_LOCK && import_lock)
		return holder_by(python,
				 python_number(vm, python_attribute(vm, import_lock, "owner")),
				 PLACE_INSIDE);
	if (cause->shape == PYTHON_LOCK)
		return plain_holder(python, cause->address);

	uint64_t owner = python_body(vm, cause->address, RLOCK_OWNER);

	return holder_by(python, owner,
			 cause->shape == PYTHON_FILE_BUFFER ||
					 entered_by(python, cause->address) == owner
				 ? PLACE_INSIDE
				 : PLACE_UNKNOWN);
}

bool python_find_holder(void *state, const struct wait_cause *cause, struct holder *out)
{
	struct python *python = state;
	const struct python_vm *vm = &python->vm;

	if (cause->class == CAUSE_RUNTIME_LOCK)
		*out = owner_of(python, cause);
	if (cause->class != CAUSE_GVL)
		return cause->class == CAUSE_RUNTIME_LOCK;

	const struct python_gil_state gil = python_gil(vm->process, &vm->config);
	thread_id id = gil.is_locked
			       ? python_thread_id(
					 python,
					 python_word(vm, gil.last_holder +
								 vm->layout->shared.thread_pthread))
			       : 0;

	*out = id ? (struct holder){HOLDER_ALIVE, PLACE_INSIDE, .thread = id}
		  : (struct holder){.unknown_reason = "the lock was changing hands"};
	return true;
}
