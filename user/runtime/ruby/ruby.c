/* The runtime interface for CRuby. */
#include "runtime/ruby/ruby.h"

#include <string.h>
#include <sys/syscall.h>

#include "model/lock_site.h"
#include "runtime/ruby/attach.h"
#include "runtime/ruby/calls.h"
#include "runtime/ruby/descriptors.h"
#include "runtime/ruby/frames.h"
#include "runtime/ruby/heap.h"
#include "runtime/ruby/heap_walk.h"
#include "runtime/ruby/loading.h"
#include "runtime/ruby/lock_names.h"
#include "runtime/ruby/locks.h"
#include "runtime/ruby/objects.h"
#include "runtime/ruby/old_monitor.h"
#include "runtime/ruby/pools.h"
#include "runtime/ruby/presence.h"
#include "runtime/ruby/share_lock.h"
#include "runtime/ruby/stacks.h"
#include "runtime/ruby/tasks.h"
#include "runtime/ruby/weights.h"
#include "runtimes/ids.h"

/* Naming a lock reads whole tables of constants. Past this rate, locks go by their call sites. */
#define MAX_NAMING_ATTEMPTS 256
#define NAMING_ATTEMPTS_PER_SWEEP 16
/* The collector gives an address to another lock, or after a reload to other code. */
#define SWEEPS_PER_LOCK_EXPIRY 30
#define SWEEPS_PER_NAME_EXPIRY 300
/* In place of the method of a lock that only frames show. */
#define AUTOLOAD_SITE 1

struct ruby {
	const struct runtime_context *context;
	struct ruby_vm vm;
	GHashTable *threads; /* from ruby_list_threads */
	struct ruby_stacks *stacks;
	GHashTable *methods; /* names, by method entry */
	GHashTable *classes; /* for ruby_list_descriptors */
	GHashTable *locks;
	GHashTable *used_locks;	      /* since the last expiry, like the next */
	GHashTable *studied_locks;    /* hashes of a lock and a waiter's call site */
	unsigned int naming_attempts; /* that are left */
	unsigned int sweeps;
	/* The holders that have left a lock behind, by lock: at this sweep and at the last. */
	GHashTable *leavers, *earlier_leavers;
	struct heap_walk *walk; /* NULL between two */
	bool lacks_threads;
	bool has_unsearched_threads; /* by BPF */
	bool has_read_heap;
};

static enum runtime_match ruby_open(const struct runtime_context *context,
				    struct runtime_facts *facts, void **state)
{
	struct ruby_vm vm;
	enum runtime_match match = ruby_vm_find(context, &vm, facts);

	if (match != RUNTIME_READY)
		return match;

	struct ruby *ruby = g_new(struct ruby, 1);

	facts->config.runtime = RUNTIME_RUBY;
	memcpy(facts->config.layout, &vm.config, sizeof(vm.config));
	*ruby = (struct ruby){
		.context = context,
		.vm = vm,
		.threads = g_hash_table_new(NULL, NULL),
		.stacks = ruby_stacks_new(&ruby->vm),
		.methods = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.classes = g_hash_table_new(NULL, NULL),
		.locks = lock_table_new(),
		.used_locks = g_hash_table_new(NULL, NULL),
		.studied_locks = g_hash_table_new(NULL, NULL),
		.naming_attempts = MAX_NAMING_ATTEMPTS,
		.leavers = g_hash_table_new(NULL, NULL),
		.earlier_leavers = g_hash_table_new(NULL, NULL),
	};
	*state = ruby;
	return RUNTIME_READY;
}

static void ruby_close(void *state)
{
	struct ruby *ruby = state;

	g_hash_table_unref(ruby->threads);
	ruby_stacks_free(ruby->stacks);
	g_hash_table_unref(ruby->methods);
	g_hash_table_unref(ruby->classes);
	g_hash_table_unref(ruby->locks);
	g_hash_table_unref(ruby->used_locks);
	g_hash_table_unref(ruby->studied_locks);
	g_hash_table_unref(ruby->leavers);
	g_hash_table_unref(ruby->earlier_leavers);
	g_clear_pointer(&ruby->walk, heap_walk_free);
	g_free(ruby);
}

static gboolean is_unused(void *address, void *lock, void *used)
{
	(void)lock;
	return !g_hash_table_contains(used, address);
}

static void expire_names(struct ruby *ruby)
{
	ruby->naming_attempts =
		MIN(ruby->naming_attempts + NAMING_ATTEMPTS_PER_SWEEP, MAX_NAMING_ATTEMPTS);
	if (++ruby->sweeps % SWEEPS_PER_LOCK_EXPIRY == 0) {
		g_hash_table_foreach_remove(ruby->locks, is_unused, ruby->used_locks);
		g_hash_table_remove_all(ruby->used_locks);
		g_hash_table_remove_all(ruby->studied_locks);
		g_hash_table_remove_all(ruby->classes);
	}
	if (ruby->sweeps % SWEEPS_PER_NAME_EXPIRY == 0) {
		g_hash_table_remove_all(ruby->methods);
		ruby_stacks_forget_names(ruby->stacks);
	}
}

static void list_threads(void *state)
{
	struct ruby *ruby = state;
	const struct ruby_vm *vm = &ruby->vm;

	expire_names(ruby);
	g_hash_table_unref(ruby->earlier_leavers);
	ruby->earlier_leavers = ruby->leavers;
	ruby->leavers = g_hash_table_new(NULL, NULL);

	bool is_whole = ruby_list_threads(vm, ruby->threads);

	/* A list that changes under the walk may loop up to the cap, but with few threads in it. */
	bool has_many = g_hash_table_size(ruby->threads) > RUBY_SEARCHED_THREADS;

	ruby->lacks_threads = has_many && !is_whole;
	ruby->has_unsearched_threads = has_many && is_whole;
}

static void list_tasks(void *state, GArray *tasks)
{
	struct ruby *ruby = state;

	ruby_list_tasks(&ruby->vm, tasks);
	for_each_element(const struct task, task, tasks)
		g_hash_table_insert(ruby->threads, NUMBER_KEY(task->handle),
				    NUMBER_KEY(task->handle));
}

static remote_addr thread_of(const struct ruby *ruby, const struct user_regs *regs)
{
	return GPOINTER_TO_SIZE(
		g_hash_table_lookup(ruby->threads, NUMBER_KEY(regs->thread_pointer)));
}

static const struct ruby_raw_stack *raw_stack(const struct thread_view *thread)
{
	return thread->runtime_size ? thread->runtime_copy : NULL;
}

static char *thread_name(void *state, const struct thread_view *view)
{
	const struct ruby *ruby = state;
	const struct ruby_vm *vm = &ruby->vm;
	remote_addr thread =
		raw_stack(view) ? raw_stack(view)->thread : thread_of(ruby, view->regs);

	bool is_task = thread == view->regs->thread_pointer;

	/* The kernel's name for a carrier thread is that of some task that it once ran. */
	if (thread && !is_task && ruby_has_tasks(vm, ruby_root_of_thread(vm, thread)))
		return g_strdup("(host of M:N threads)");
	/* The thread may have ended since, and its memory gone to another. */
	if (!thread || (!is_task && ruby_pthread_of(vm, thread) != view->regs->thread_pointer))
		return NULL;
	return ruby_string(vm, ruby_word(vm, thread + vm->layout->thread_name));
}

static bool refine_cause(void *state, const struct raw_thread_state *raw_state,
			 struct wait_cause *cause)
{
	const struct ruby *ruby = state;
	remote_addr thread = thread_of(ruby, &raw_state->regs);
	remote_addr root = ruby_root_of_thread(&ruby->vm, thread);
	remote_addr futex = cause->class == CAUSE_FUTEX ? raw_state->regs.value[FIRST_ARGUMENT] : 0;
	uint32_t poll_flags = cause->flags & (CAUSE_ONE_CONNECTION | CAUSE_NO_DESCRIPTOR);

	if (ruby_has_tasks(&ruby->vm, root) ||
	    !ruby_classify(ruby_read_memory, (void *)ruby->vm.process, &ruby->vm.config, root,
			   thread, futex, cause))
		return false;
	if (cause->class == CAUSE_RUNTIME_CALL)
		cause->flags |= poll_flags;
	return true;
}

static gboolean is_unnamed(void *address, void *lock, void *unused)
{
	(void)address, (void)unused;
	return !((struct lock_identity *)lock)->name;
}

/* BPF gives a Mutex's wait no site. */
static bool is_share_lock(const struct wait_cause *cause)
{
	return cause->class == CAUSE_RUNTIME_LOCK && cause->site > AUTOLOAD_SITE;
}

static bool is_old_autoload(const struct wait_cause *cause)
{
	return cause->class == CAUSE_RUNTIME_LOCK && cause->site == AUTOLOAD_SITE;
}

static struct lock_identity *lock_of(struct ruby *ruby, const struct wait_cause *cause)
{
	if (cause->class != CAUSE_GVL && cause->class != CAUSE_RUNTIME_LOCK)
		return NULL;
	if (g_hash_table_size(ruby->locks) >= MAX_LOCKS)
		g_hash_table_foreach_remove(ruby->locks, is_unnamed, NULL);

	bool is_gvl = cause->class == CAUSE_GVL;
	struct lock_identity *lock =
		is_gvl ? lock_table_get(ruby->locks, cause->address, WAIT_GVL, "gvl")
		       : lock_table_get(ruby->locks, cause->address, WAIT_LOCK,
					is_share_lock(cause) ? "share_lock" : "mutex");

	g_hash_table_add(ruby->used_locks, NUMBER_KEY(cause->address));
	if (!lock->name && is_gvl)
		lock->name = g_strdup(
			cause->address == ruby_gvl(&ruby->vm.config, ruby->vm.config.main_root)
				? "GVL"
				: "GVL of a Ractor");
	if (!lock->name && is_share_lock(cause))
		lock->name = g_strdup(SHARE_LOCK_CLASS);
	if (is_old_autoload(cause))
		lock->type = "autoload";
	return lock;
}

/* Each file has a lock of its own, and their addresses are soon used again. */
static bool study_loading(const struct ruby *ruby, const struct thread_view *waiter,
			  struct lock_identity *lock)
{
	struct lock_identity found = {lock->address, WAIT_LOCK, .type = lock->type};

	if (is_old_autoload(waiter->cause))
		found.name = ruby_autoload_name(&ruby->vm, lock->address);
	else if (!raw_stack(waiter) ||
		 !ruby_name_loading_lock(&ruby->vm, raw_stack(waiter), waiter->regs->value[USER_SP],
					 &found))
		return false;
	found.generation = lock_is_initialiser(lock) ? lock->generation : lock->generation + 1;
	lock_identity_update(lock, &found);
	g_free(found.name);
	return true;
}

static void study_wait(void *state, const struct thread_view *waiter, const struct stack *stack)
{
	struct ruby *ruby = state;
	struct lock_identity *lock = lock_of(ruby, waiter->cause);

	if (!lock || lock->kind == WAIT_GVL || is_share_lock(waiter->cause) ||
	    study_loading(ruby, waiter, lock))
		return;
	lock->owner_word = ruby_word(&ruby->vm, lock->address + RUBY_DATA_POINTER);

	const struct frame *site = stack_lock_site(stack);

	if (!site || !raw_stack(waiter) || !ruby->naming_attempts ||
	    !g_hash_table_add(ruby->studied_locks,
			      NUMBER_KEY(hash_mix(site->name_hash + site->line, lock->address))))
		return;

	/* Also if it has a name: a waiter from other code may be waiting for another lock. */
	struct lock_identity found = {lock->address, WAIT_LOCK, "mutex",
				      .generation = lock->generation ?: ruby->sweeps + 1,
				      .owner_word = lock->owner_word};

	ruby->naming_attempts--;
	ruby_name_lock(&ruby->vm, raw_stack(waiter), &found);
	found.generation += lock_is_initialiser(lock);
	if (found.name || !lock->name || lock_is_initialiser(lock))
		lock_identity_update(lock, &found);
	g_free(found.name);
}

static const char *method_name(struct ruby *ruby, ruby_value method)
{
	char *name = g_hash_table_lookup(ruby->methods, NUMBER_KEY(method));

	if (!name && (name = ruby_method_name(&ruby->vm, method)))
		ruby_cache_add(ruby->methods, NUMBER_KEY(method), name);
	return name;
}

static bool refine_autoload(struct ruby *ruby, const struct thread_view *waiter,
			    struct wait_cause *cause)
{
	const struct ruby_raw_stack *raw = raw_stack(waiter);

	/* Reading a constant calls no method, unless it is one such as const_get. */
	if (ruby_autoload_has_mutex(&ruby->vm) || !raw || !raw->depth ||
	    cause->class != CAUSE_RUNTIME_CALL ||
	    (!raw->frames[0].iseq && ruby_call_is_known(method_name(ruby, cause->site))))
		return false;

	remote_addr autoload =
		ruby_awaited_autoload(&ruby->vm, raw->thread, waiter->regs->value[USER_SP]);

	if (!autoload)
		return false;
	*cause = (struct wait_cause){autoload, AUTOLOAD_SITE, .class = CAUSE_RUNTIME_LOCK};
	study_loading(ruby, &(struct thread_view){.cause = cause}, lock_of(ruby, cause));
	return true;
}

static bool refine_by_frames(void *state, const struct thread_view *waiter,
			     struct wait_cause *cause)
{
	const struct ruby_raw_stack *raw = raw_stack(waiter);

	if (refine_autoload(state, waiter, cause))
		return true;
	if (raw && raw->depth && raw->thread == waiter->regs->thread_pointer &&
	    cause->class == CAUSE_RUNTIME_CALL &&
	    ruby_task_polls_for_work(&((struct ruby *)state)->vm, method_name(state, cause->site),
				     raw->frames[0].self)) {
		*cause = (struct wait_cause){
			.site = cause->site, .syscall = SYS_ppoll, .class = CAUSE_RUNTIME_CALL};
		return true;
	}
	if (!raw || cause->class != CAUSE_RUNTIME_CALL ||
	    ruby_call_meaning(method_name(state, cause->site), cause).activity !=
		    ACTIVITY_WAITING_FOR_WORK)
		return false;
	for (uint32_t i = 1; i < MIN(raw->depth, SHARE_LOCK_FRAMES); i++) {
		const struct ruby_raw_frame *frame = &raw->frames[i];

		if (is_condition_loop(method_name(state, frame[-1].method)) &&
		    is_share_lock_method(method_name(state, frame->method))) {
			*cause = (struct wait_cause){.class = CAUSE_RUNTIME_LOCK,
						     .address = frame->self,
						     .site = frame->method};
			return true;
		}
	}
	return false;
}

static bool explain(void *state, const struct wait_cause *cause, struct wait_meaning *out)
{
	const struct lock_identity *lock = lock_of(state, cause);

	if (lock)
		*out = (struct wait_meaning){lock->kind, ACTIVITY_LOCKING, lock, false};
	else if (cause->class == CAUSE_RUNTIME_CALL)
		*out = ruby_call_meaning(method_name(state, cause->site), cause);
	return lock || cause->class == CAUSE_RUNTIME_CALL;
}

/* A thread that has leaked a Monitor can still enter it, and then looks as if it were inside. */
static enum holder_place place_of(const struct ruby *ruby, remote_addr holder, ruby_value mutex)
{
	void *lock = NUMBER_KEY(mutex);
	bool had_left = g_hash_table_lookup(ruby->earlier_leavers, lock) == NUMBER_KEY(holder);
	enum holder_place place = ruby_holder_place(&ruby->vm, holder, mutex);

	if (!had_left && (place == PLACE_NO_BLOCK || place == PLACE_GUARDED))
		had_left = ruby_old_monitor_was_leaked(&ruby->vm, ruby->threads, holder, mutex);
	if (!had_left)
		return place;
	g_hash_table_insert(ruby->leavers, lock, NUMBER_KEY(holder));
	return PLACE_LEFT;
}

/* Returns 0 for a thread that the latest sweep or task poll did not find. */
static thread_id id_of(const struct ruby *ruby, remote_addr thread)
{
	thread_id task =
		GPOINTER_TO_UINT(g_hash_table_lookup(ruby->context->tasks, NUMBER_KEY(thread)));

	if (task || !thread)
		return task;
	for_each_value(const struct raw_thread_state, raw_state, ruby->context->threads)
		if (thread_of(ruby, &raw_state->regs) == thread)
			return raw_state->who.serial;
	return 0;
}

static remote_addr holder_of(const struct ruby *ruby, const struct wait_cause *cause)
{
	const struct ruby_vm *vm = &ruby->vm;

	if (cause->class == CAUSE_GVL)
		return ruby_gvl_holder(ruby_read_memory, (void *)vm->process, &vm->config,
				       cause->address - vm->layout->shared.root_gvl_owner);
	if (is_share_lock(cause))
		return share_lock_holder(vm, ruby->threads, cause->address);
	if (is_old_autoload(cause))
		return ruby_autoload_thread(vm, cause->address);
	return ruby_mutex_holder(vm, ruby->threads, cause->address);
}

static bool find_holder(void *state, const struct wait_cause *cause, struct holder *out)
{
	struct ruby *ruby = state;
	const struct lock_identity *lock = lock_of(ruby, cause);

	if (!lock)
		return false;

	remote_addr holder = holder_of(ruby, cause);
	thread_id id = id_of(ruby, holder);

	if (!id)
		*out = (struct holder){.unknown_reason = is_share_lock(cause)
								 ? "the lock names no living thread"
								 : "the lock was changing hands"};
	/* Rails takes and releases a ShareLock in separate calls, so no frame shows a leak. */
	else if (cause->class == CAUSE_GVL || is_share_lock(cause) || lock_is_initialiser(lock))
		*out = (struct holder){HOLDER_ALIVE, PLACE_INSIDE, .thread = id};
	else
		*out = (struct holder){HOLDER_ALIVE, place_of(ruby, holder, cause->address),
				       .thread = id};
	if (id && cause->class != CAUSE_GVL)
		out->joined = id_of(ruby, ruby_joined_thread(&ruby->vm, holder));
	return true;
}

static thread_id joined_thread(void *state, const struct raw_thread_state *raw_state)
{
	const struct ruby *ruby = state;
	remote_addr thread = thread_of(ruby, &raw_state->regs);

	return thread ? id_of(ruby, ruby_joined_thread(&ruby->vm, thread)) : 0;
}

static size_t copy_frames(void *state, const struct user_regs *regs, struct runtime_copy *out)
{
	const struct ruby *ruby = state;
	struct ruby_raw_stack *stack = (struct ruby_raw_stack *)out;
	remote_addr thread = thread_of(ruby, regs);

	bool is_copied = thread == regs->thread_pointer
				 ? ruby_copy_moving_stack(&ruby->vm, thread, stack)
				 : ruby_copy_stack(&ruby->vm, thread, stack);

	return thread && is_copied ? ruby_stack_size(stack) : 0;
}

static void add_frames(void *state, const struct thread_view *thread, GPtrArray *frames)
{
	const struct ruby *ruby = state;

	if (raw_stack(thread))
		ruby_add_frames(ruby->stacks, thread, frames);
}

static void list_descriptors(void *state, const struct user_regs *thread, GArray *descriptors)
{
	const struct ruby *ruby = state;

	if (thread_of(ruby, thread))
		ruby_list_descriptors(&ruby->vm, ruby->context->space, ruby->classes,
				      thread_of(ruby, thread), descriptors);
}

static remote_addr awaited_pool(void *state, const struct thread_view *waiter,
				const struct stack *stack, const struct frame *frame)
{
	int index = ruby_index_of_frame(raw_stack(waiter), frame);

	(void)state, (void)stack;
	return index < 0 ? 0 : raw_stack(waiter)->frames[index].self;
}

static char *name_pool(void *state, const struct thread_view *waiter, const struct frame *frame,
		       remote_addr pool)
{
	(void)pool;
	return ruby_pool_name(&((struct ruby *)state)->vm, frame->rule, raw_stack(waiter),
			      ruby_index_of_frame(raw_stack(waiter), frame));
}

static bool read_pool(void *state, remote_addr pool, struct pool_state *out)
{
	const struct ruby *ruby = state;
	g_autoptr(GArray) holders = array_new(sizeof(remote_addr), NULL);
	bool is_read = ruby_read_pool(&ruby->vm, ruby->threads, pool, out, holders);

	for_each_element(const remote_addr, holder, holders)
		*(thread_id *)array_add(out->holders) = id_of(ruby, *holder);
	return is_read;
}

static bool read_thread_pool(void *state, const struct user_regs *worker,
			     const struct request_state *request, struct thread_pool_state *out)
{
	const struct ruby *ruby = state;

	return ruby_read_thread_pool(&ruby->vm, thread_of(ruby, worker), request, out);
}

static bool read_counters(void *state, struct heap_counters *out)
{
	struct ruby *ruby = state;
	bool is_read = ruby_read_heap(&ruby->vm, out);

	ruby->has_read_heap |= is_read;
	return is_read;
}

static struct census *walk_heap(void *state, double deadline, remote_addr wanted)
{
	struct ruby *ruby = state;

	ruby->walk = ruby->walk ?: heap_walk_new(&ruby->vm, wanted);

	struct census *census = heap_walk_continue(ruby->walk, deadline);

	if (census)
		g_clear_pointer(&ruby->walk, heap_walk_free);
	return census;
}

static struct weight weigh(void *state, const struct collection *collection)
{
	return ruby_weigh_elements(&((struct ruby *)state)->vm, collection);
}

static void report(void *state, struct process_facts *facts)
{
	const struct ruby *ruby = state;

	if (ruby->has_unsearched_threads)
		process_facts_limit(
			facts, "It has over a thousand threads. Hangs are found, but the oldest "
			       "ones' short waits for locks and the GVL may count as idle.");
	if (ruby->lacks_threads)
		process_facts_blind_spot(facts, ruby_words.advice,
					 "It has too many Ractors or threads to list. Some have "
					 "only native frames.");
	else if (!ruby->has_read_heap)
		process_facts_blind_spot(
			facts, ruby_words.advice,
			"This build of Ruby does not have the collector that waitwho expects, so "
			"GC pressure and memory growth are not looked for.");
}

const struct runtime_ops ruby_runtime = {
	.name = "ruby",
	.traits.lock_function = "rb_mutex_lock",
	.words = &ruby_words,
	.owns_file = ruby_owns_file,
	.open = ruby_open,
	.close = ruby_close,
	.list_threads = list_threads,

	.thread_name = thread_name,
	.refine_cause = refine_cause,

	.study_wait = study_wait,
	.explain = explain,
	.find_holder = find_holder,
	.copy_frames = copy_frames,
	.add_frames = add_frames,
	.report = report,
	.joined_thread = joined_thread,
	.list_descriptors = list_descriptors,
	.refine.by_frames = refine_by_frames,
	.tasks = &(const struct task_ops){list_tasks},
	.servers = &(const struct server_ops){awaited_pool, name_pool, read_pool, read_thread_pool,
					      NULL},
	.heap = &(const struct heap_ops){read_counters, ruby_explain_reason, walk_heap, weigh},

};
