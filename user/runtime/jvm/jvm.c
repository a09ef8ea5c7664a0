/* The runtime interface for HotSpot. */
#include "runtime/jvm/jvm.h"

#include <string.h>

#include "runtime/jvm/attach.h"
#include "runtime/jvm/calls.h"
#include "runtime/jvm/descriptors.h"
#include "runtime/jvm/holders.h"
#include "runtime/jvm/locks.h"
#include "runtime/jvm/pinning.h"
#include "runtime/jvm/places.h"
#include "runtime/jvm/pools.h"
#include "runtime/jvm/presence.h"
#include "runtime/jvm/refine.h"
#include "runtime/jvm/safepoints.h"
#include "runtime/jvm/stacks.h"
#include "runtime/jvm/super_caches.h"
#include "runtime/jvm/thread_pools.h"
#include "runtime/jvm/transactions.h"
#include "runtimes/ids.h"
#include "symbols/unwind.h"

#define MAX_ACTIVITIES 1024
/* An unloaded class's address may go to another. */
#define SWEEPS_PER_ACTIVITY_EXPIRY 60

struct jvm {
	const struct runtime_context *context;
	struct jvm_vm vm;
	struct jvm_threads threads;
	struct jvm_locks locks;
	struct jvm_pinning pinning;
	struct jvm_objects objects;
	struct jvm_pools pools;
	struct jvm_stacks *stacks; /* NULL if this JVM's frames cannot be read */
	struct jvm_safepoints *safepoints;
	struct jvm_super_caches *super_caches;
	GHashTable *activities; /* by the class of the object that is waited on */
};

static enum runtime_match jvm_open(const struct runtime_context *context,
				   struct runtime_facts *facts, void **state)
{
	g_autoptr(JvmStructs) structs = NULL;
	struct jvm_vm vm;
	enum runtime_match match = jvm_attach(context, &vm, &structs, facts);

	if (match != RUNTIME_READY)
		return match;

	struct jvm_stacks *stacks = jvm_stacks_new(context, structs);

	if (JVM_TRIES_FRAMES_AT_ATTACH && !(stacks && jvm_stacks_fit(stacks, &vm))) {
		jvm_stacks_free(stacks);
		facts->problem =
			g_strdup("This JVM's frames do not have the layout that waitwho expects");
		return RUNTIME_UNREADABLE;
	}

	struct jvm *jvm = g_new(struct jvm, 1);

	facts->config.runtime = RUNTIME_JVM;
	memcpy(facts->config.layout, &vm.config, sizeof(vm.config));
	*jvm = (struct jvm){
		.context = context,
		.vm = vm,
		.stacks = stacks,
		.safepoints = jvm_safepoints_new(context->process, structs),
		.activities = g_hash_table_new(NULL, NULL),
	};
	jvm_threads_init(&jvm->threads, &jvm->vm);
	jvm_locks_init(&jvm->locks, &jvm->vm);
	jvm_pinning_init(&jvm->pinning);
	jvm_objects_init(&jvm->objects, &jvm->vm);
	jvm_pools_init(&jvm->pools, &jvm->objects);
	jvm->super_caches = jvm_super_caches_new(&jvm->vm, structs);
	*state = jvm;
	return RUNTIME_READY;
}

static void jvm_close(void *state)
{
	struct jvm *jvm = state;

	jvm_threads_clear(&jvm->threads);
	jvm_locks_clear(&jvm->locks);
	jvm_pinning_clear(&jvm->pinning);
	jvm_pools_clear(&jvm->pools);
	jvm_objects_clear(&jvm->objects);
	jvm_stacks_free(jvm->stacks);
	jvm_safepoints_free(jvm->safepoints);
	jvm_super_caches_free(jvm->super_caches);
	g_hash_table_unref(jvm->activities);
	g_free(jvm);
}

static void list_threads(void *state)
{
	struct jvm *jvm = state;

	jvm_threads_update(&jvm->threads, jvm->context->threads);
	jvm_locks_update(&jvm->locks, &jvm->threads);
	jvm_count_pinned(&jvm->pinning, &jvm->threads);
	jvm_safepoints_poll(jvm->safepoints);
	if (jvm->threads.sweeps % SWEEPS_PER_ACTIVITY_EXPIRY == 0) {
		g_hash_table_remove_all(jvm->activities);
		jvm_objects_forget(&jvm->objects);
	}
}

static void report(void *state, struct process_facts *facts)
{
	struct jvm *jvm = state;

	jvm_safepoints_take(jvm->safepoints, &facts->collector, &facts->pauses);

	const char *of_pauses = jvm_safepoints_limit(jvm->safepoints);

	if (of_pauses)
		process_facts_limit(facts, "%s", of_pauses);
	jvm_describe_pinning(&jvm->pinning, facts);
	jvm_describe_carriers(&jvm->objects, &jvm->threads, facts);
	g_clear_pointer(&facts->in_transaction, g_array_unref);
	facts->in_transaction = jvm_list_transactions(&jvm->objects, &jvm->threads);
	if (jvm->vm.moving_collector)
		process_facts_limit(facts,
				    "%s moves objects while the program runs, so now and then a "
				    "thread's name, a lock's class or its holder may be missing.",
				    jvm->vm.moving_collector);
	if (!jvm->stacks)
		process_facts_blind_spot(
			facts, jvm_words.advice,
			"This JVM's frames cannot be read, so its stacks have only native frames.");
	else if (jvm->threads.has_carriers)
		process_facts_blind_spot(
			facts, jvm_words.advice,
			"A virtual thread is seen only while it is on a carrier. Its other waits "
			"are missing, and so is any deadlock that it is part of meanwhile.");
}

static char *thread_name(void *state, const struct thread_view *view)
{
	return jvm_name_thread(&((const struct jvm *)state)->threads, view);
}

static bool needs_another_look(void *state, const struct raw_thread_state *raw_state)
{
	const struct jvm *jvm = state;

	return jvm_needs_another_look(&jvm->vm, jvm_thread_at(&jvm->threads, &raw_state->regs));
}

static bool refine_cause(void *state, const struct raw_thread_state *raw_state,
			 struct wait_cause *cause)
{
	return jvm_refine_cause(&((struct jvm *)state)->threads, &raw_state->regs, cause);
}

static void study_wait(void *state, const struct thread_view *waiter, const struct stack *stack)
{
	const struct jvm *jvm = state;
	struct java_thread *thread = jvm_thread_at(&jvm->threads, waiter->regs);

	jvm_note_pinned(&jvm->pinning, thread, stack);
	if (thread && stack)
		thread->is_outside_program = stack_own_frame(stack)->role != FRAME_OWN;
}

static enum activity activity_on(struct jvm *jvm, remote_addr klass)
{
	enum activity activity =
		GPOINTER_TO_INT(g_hash_table_lookup(jvm->activities, NUMBER_KEY(klass)));

	if (activity)
		return activity;
	if (g_hash_table_size(jvm->activities) >= MAX_ACTIVITIES)
		g_hash_table_remove_all(jvm->activities);
	activity = jvm_wait_activity(&jvm->vm, klass);
	g_hash_table_insert(jvm->activities, NUMBER_KEY(klass), GINT_TO_POINTER(activity));
	return activity;
}

static struct wait_meaning call_meaning(struct jvm *jvm, const struct wait_cause *cause)
{
	bool timed = cause->flags & CAUSE_TIMED;

	switch (cause->shape) {
	case JVM_WAIT_OWN_THREAD:
		return (struct wait_meaning){.kind = WAIT_IDLE};
	case JVM_WAIT_SLEEP:
		return (struct wait_meaning){WAIT_IDLE, ACTIVITY_SLEEPING, NULL, true};
	case JVM_WAIT_OBJECT:
	case JVM_WAIT_PARK:
		/* A work queue names itself as the blocker, though that may have moved. */
		if (!cause->site && (timed || !jvm->vm.moving_collector))
			return (struct wait_meaning){WAIT_IDLE,
						     timed ? ACTIVITY_SLEEPING : ACTIVITY_JOINING,
						     NULL, timed};
		return (struct wait_meaning){WAIT_IDLE, activity_on(jvm, cause->site), NULL, timed};
	case JVM_WAIT_PAUSED:
	case JVM_WAIT_ASKING_PAUSE:
		if (!jvm_has_paused_lately(jvm->safepoints))
			break;
		return (struct wait_meaning){.kind = WAIT_GC,
					     .activity = cause->shape == JVM_WAIT_PAUSED
								 ? ACTIVITY_PAUSED
								 : ACTIVITY_ASKING_PAUSE};
	default:
		break;
	}
	return (struct wait_meaning){.kind = WAIT_UNKNOWN};
}

static bool explain(void *state, const struct wait_cause *cause, struct wait_meaning *out)
{
	struct jvm *jvm = state;

	if (cause->class == CAUSE_RUNTIME_LOCK)
		*out = (struct wait_meaning){WAIT_LOCK, ACTIVITY_LOCKING,
					     jvm_lock_of(&jvm->locks, cause),
					     cause->flags & CAUSE_TIMED};
	else if (cause->class == CAUSE_RUNTIME_CALL)
		*out = call_meaning(jvm, cause);
	return cause->class == CAUSE_RUNTIME_LOCK || cause->class == CAUSE_RUNTIME_CALL;
}

static enum activity refine_activity(void *state, const struct thread_view *holder,
				     const struct stack *stack, enum activity activity)
{
	const struct jvm *jvm = state;

	/* A carrier that idled between taking a lock and releasing it was not the one that held it.
	 */
	if (holder->is_hand_over && jvm->threads.has_carriers &&
	    jvm_is_idle_in_pool(&jvm->vm, holder->cause))
		return ACTIVITY_UNKNOWN;
	return jvm_activity_in(stack, activity);
}

static bool find_holder(void *state, const struct wait_cause *cause, struct holder *out)
{
	if (cause->class == CAUSE_RUNTIME_LOCK)
		*out = jvm_find_holder(&((struct jvm *)state)->threads, cause);
	return cause->class == CAUSE_RUNTIME_LOCK;
}

static size_t copy_frames(void *state, const struct user_regs *regs, struct runtime_copy *out)
{
	const struct jvm *jvm = state;
	const struct java_thread *thread = jvm_thread_at(&jvm->threads, regs);
	struct jvm_walk walk = jvm_walk_of(&jvm->vm);

	if (!thread || !jvm_runs_java(walk, thread->address))
		return 0;
	jvm_start_stack(walk, thread->address, (struct jvm_raw_stack *)out);
	return sizeof(struct jvm_raw_stack);
}

static void add_frames(void *state, const struct thread_view *thread, GPtrArray *frames)
{
	const struct jvm *jvm = state;

	if (thread->runtime_size < sizeof(struct jvm_raw_stack))
		return;
	if (!jvm->stacks)
		unwind_stack(jvm->context->space, thread->regs, &thread->stack, frames);
	else
		jvm_add_frames(jvm->stacks, thread, frames);
	jvm_mark_pinned(&jvm->pinning, thread, frames);
}

static void list_descriptors(void *state, const struct user_regs *regs, GArray *descriptors)
{
	struct jvm *jvm = state;
	const struct java_thread *thread = jvm_thread_at(&jvm->threads, regs);

	if (thread && jvm_runs_java(jvm_walk_of(&jvm->vm), thread->address))
		jvm_list_descriptors(&jvm->objects, thread->address, regs->value[USER_SP],
				     descriptors);
}

/* Only frames lead to a pool, so there is none where those cannot be read. */
static struct jvm_semaphores *semaphores_of(const struct jvm *jvm)
{
	return jvm_stacks_semaphores(jvm->stacks);
}

static remote_addr awaited_pool(void *state, const struct thread_view *waiter,
				const struct stack *stack, const struct frame *frame)
{
	struct jvm *jvm = state;
	const struct stack_copy frames = jvm_java_frames(waiter);

	return frame->rule->lends_permits
		       ? jvm_semaphore_at(semaphores_of(jvm), stack, frame)
		       : jvm_pool_of(&jvm->pools, frame->rule->name, &frames, stack);
}

static char *name_pool(void *state, const struct thread_view *waiter, const struct frame *frame,
		       remote_addr pool)
{
	const struct jvm *jvm = state;

	(void)waiter;
	return g_strdup(frame->rule->lends_permits ? jvm_semaphore_name(semaphores_of(jvm), pool)
						   : jvm_pool_name(&jvm->pools, pool));
}

static bool read_pool(void *state, remote_addr pool, struct pool_state *out)
{
	struct jvm *jvm = state;

	return jvm_read_semaphore(semaphores_of(jvm), pool, out) ||
	       jvm_read_pool(&jvm->pools, &jvm->threads, jvm->context->threads, pool, out);
}

static bool is_holders_stack(void *state, remote_addr pool, const struct stack *stack)
{
	return jvm_has_permit(semaphores_of(state), pool, stack);
}

static bool read_thread_pool(void *state, const struct user_regs *worker,
			     const struct request_state *request, struct thread_pool_state *out)
{
	struct jvm *jvm = state;
	const struct java_thread *thread = jvm_thread_at(&jvm->threads, worker);

	if (!thread)
		return false;
	do {
		uint64_t epoch = jvm_heap_epoch(&jvm->vm);
		bool is_read = jvm_read_thread_pool(&jvm->objects, thread->address, request, out);

		if (epoch && epoch == jvm_heap_epoch(&jvm->vm))
			return is_read;
	} while (jvm_await_heap(&jvm->threads));
	return false;
}

static struct data_place name_place(void *state, remote_addr address, const remote_addr *objects)
{
	return jvm_name_place(&((const struct jvm *)state)->vm, address, objects);
}

static bool note_hot_access(void *state, remote_addr base, int64_t offset, bool writes)
{
	return jvm_note_hot_access(((struct jvm *)state)->super_caches, base, offset, writes);
}

static void poll_type_caches(void *state, double cpu_seconds, GArray *polled)
{
	jvm_poll_super_caches(((struct jvm *)state)->super_caches, cpu_seconds, polled);
}

static char *name_cached_type(void *state, remote_addr word, remote_addr value)
{
	return jvm_name_cached_super(((const struct jvm *)state)->super_caches, word, value);
}

const struct runtime_ops jvm_runtime = {
	.name = "jvm",
	.words = &jvm_words,
	.traits = {.unwinds_natively = true, .main_suffix = ".main"},
	.owns_file = jvm_owns_file,
	.open = jvm_open,
	.close = jvm_close,
	.list_threads = list_threads,
	.thread_name = thread_name,
	.refine_cause = refine_cause,
	.study_wait = study_wait,
	.explain = explain,

	.find_holder = find_holder,
	.copy_frames = copy_frames,
	.add_frames = add_frames,
	.report = report,
	.list_descriptors = list_descriptors,
	.refine = {.needs_another_look = needs_another_look, .activity = refine_activity},
	.servers = &(const struct server_ops){awaited_pool, name_pool, read_pool, read_thread_pool,
					      is_holders_stack},
	.cache_lines = &(const struct cache_line_ops){name_place, note_hot_access, poll_type_caches,
						      name_cached_type},
};
