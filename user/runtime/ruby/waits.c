#include "runtime/ruby/waits.h"

#include <sys/syscall.h>

#include "model/lock_site.h"
#include "runtime/ruby/calls.h"
#include "runtime/ruby/frames.h"
#include "runtime/ruby/loading.h"
#include "runtime/ruby/lock_names.h"
#include "runtime/ruby/objects.h"
#include "runtime/ruby/share_lock.h"
#include "runtime/ruby/stacks.h"
#include "runtime/ruby/tasks.h"

/* Naming a lock reads whole tables of constants. Past this rate, locks go by their call sites. */
#define MAX_NAMING_ATTEMPTS 256
#define NAMING_ATTEMPTS_PER_SWEEP 16
/* In place of the method of a lock that only frames show. */
#define AUTOLOAD_SITE 1

struct ruby_waits {
	GHashTable *methods; /* names, by method entry */
	GHashTable *locks;
	GHashTable *used_locks;	      /* since the last expiry, like the next */
	GHashTable *studied_locks;    /* hashes of a lock and a waiter's call site */
	unsigned int naming_attempts; /* that are left */
};

struct ruby_waits *ruby_waits_new(void)
{
	struct ruby_waits *waits = g_new(struct ruby_waits, 1);

	*waits = (struct ruby_waits){
		.methods = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.locks = lock_table_new(),
		.used_locks = g_hash_table_new(NULL, NULL),
		.studied_locks = g_hash_table_new(NULL, NULL),
		.naming_attempts = MAX_NAMING_ATTEMPTS,
	};
	return waits;
}

void ruby_waits_free(struct ruby_waits *waits)
{
	g_hash_table_unref(waits->methods);
	g_hash_table_unref(waits->locks);
	g_hash_table_unref(waits->used_locks);
	g_hash_table_unref(waits->studied_locks);
	g_free(waits);
}

static gboolean is_unused(void *address, void *lock, void *used)
{
	(void)lock;
	return !g_hash_table_contains(used, address);
}

void ruby_waits_begin_sweep(struct ruby *ruby)
{
	struct ruby_waits *waits = ruby->waits;

	waits->naming_attempts =
		MIN(waits->naming_attempts + NAMING_ATTEMPTS_PER_SWEEP, MAX_NAMING_ATTEMPTS);
	if (ruby->sweeps % SWEEPS_PER_LOCK_EXPIRY == 0) {
		g_hash_table_foreach_remove(waits->locks, is_unused, waits->used_locks);
		g_hash_table_remove_all(waits->used_locks);
		g_hash_table_remove_all(waits->studied_locks);
	}
	if (ruby->sweeps % SWEEPS_PER_NAME_EXPIRY == 0)
		g_hash_table_remove_all(waits->methods);
}

static gboolean is_unnamed(void *address, void *lock, void *unused)
{
	(void)address, (void)unused;
	return !((struct lock_identity *)lock)->name;
}

/* BPF gives a Mutex's wait no site. */
bool ruby_awaits_share_lock(const struct wait_cause *cause)
{
	return cause->class == CAUSE_RUNTIME_LOCK && cause->site > AUTOLOAD_SITE;
}

bool ruby_awaits_old_autoload(const struct wait_cause *cause)
{
	return cause->class == CAUSE_RUNTIME_LOCK && cause->site == AUTOLOAD_SITE;
}

struct lock_identity *ruby_lock_of(struct ruby *ruby, const struct wait_cause *cause)
{
	if (cause->class != CAUSE_GVL && cause->class != CAUSE_RUNTIME_LOCK)
		return NULL;
	if (g_hash_table_size(ruby->waits->locks) >= MAX_LOCKS)
		g_hash_table_foreach_remove(ruby->waits->locks, is_unnamed, NULL);

	bool is_gvl = cause->class == CAUSE_GVL;
	struct lock_identity *lock =
		is_gvl ? lock_table_get(ruby->waits->locks, cause->address, WAIT_GVL, "gvl")
		       : lock_table_get(ruby->waits->locks, cause->address, WAIT_LOCK,
					ruby_awaits_share_lock(cause) ? "share_lock" : "mutex");

	g_hash_table_add(ruby->waits->used_locks, NUMBER_KEY(cause->address));
	if (!lock->name && is_gvl)
		lock->name = g_strdup(
			cause->address == ruby_gvl(&ruby->vm.config, ruby->vm.config.main_root)
				? "GVL"
				: "GVL of a Ractor");
	if (!lock->name && ruby_awaits_share_lock(cause))
		lock->name = g_strdup(SHARE_LOCK_CLASS);
	if (ruby_awaits_old_autoload(cause))
		lock->type = "autoload";
	return lock;
}

/* Each file has a lock of its own, and their addresses are soon used again. */
static bool study_loading(const struct ruby *ruby, const struct thread_view *waiter,
			  struct lock_identity *lock)
{
	struct lock_identity found = {lock->address, WAIT_LOCK, .type = lock->type};

	if (ruby_awaits_old_autoload(waiter->cause))
		found.name = ruby_autoload_name(&ruby->vm, lock->address);
	else if (!ruby_frames_of(waiter) ||
		 !ruby_name_loading_lock(&ruby->vm, ruby_frames_of(waiter),
					 waiter->regs->value[USER_SP], &found))
		return false;
	found.generation = lock_is_initialiser(lock) ? lock->generation : lock->generation + 1;
	lock_identity_update(lock, &found);
	g_free(found.name);
	return true;
}

void ruby_study_wait(void *state, const struct thread_view *waiter, const struct stack *stack)
{
	struct ruby *ruby = state;
	struct lock_identity *lock = ruby_lock_of(ruby, waiter->cause);

	if (!lock || lock->kind == WAIT_GVL || ruby_awaits_share_lock(waiter->cause) ||
	    study_loading(ruby, waiter, lock))
		return;
	lock->owner_word = ruby_word(&ruby->vm, lock->address + RUBY_DATA_POINTER);

	const struct frame *site = stack_lock_site(stack);

	if (!site || !ruby_frames_of(waiter) || !ruby->waits->naming_attempts ||
	    !g_hash_table_add(ruby->waits->studied_locks,
			      NUMBER_KEY(hash_mix(site->name_hash + site->line, lock->address))))
		return;

	/* Also if it has a name: a waiter from other code may be waiting for another lock. */
	struct lock_identity found = {lock->address, WAIT_LOCK, "mutex",
				      .generation = lock->generation ?: ruby->sweeps + 1,
				      .owner_word = lock->owner_word};

	ruby->waits->naming_attempts--;
	ruby_name_lock(&ruby->vm, ruby_frames_of(waiter), &found);
	found.generation += lock_is_initialiser(lock);
	if (found.name || !lock->name || lock_is_initialiser(lock))
		lock_identity_update(lock, &found);
	g_free(found.name);
}

static const char *method_name(struct ruby *ruby, ruby_value method)
{
	char *name = g_hash_table_lookup(ruby->waits->methods, NUMBER_KEY(method));

	if (!name && (name = ruby_method_name(&ruby->vm, method)))
		ruby_cache_add(ruby->waits->methods, NUMBER_KEY(method), name);
	return name;
}

static bool refine_autoload(struct ruby *ruby, const struct thread_view *waiter,
			    struct wait_cause *cause)
{
	const struct ruby_raw_stack *raw = ruby_frames_of(waiter);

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
	study_loading(ruby, &(struct thread_view){.cause = cause}, ruby_lock_of(ruby, cause));
	return true;
}

bool ruby_refine_by_frames(void *state, const struct thread_view *waiter, struct wait_cause *cause)
{
	const struct ruby_raw_stack *raw = ruby_frames_of(waiter);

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

bool ruby_explain(void *state, const struct wait_cause *cause, struct wait_meaning *out)
{
	const struct lock_identity *lock = ruby_lock_of(state, cause);

	if (lock)
		*out = (struct wait_meaning){lock->kind, ACTIVITY_LOCKING, lock, false};
	else if (cause->class == CAUSE_RUNTIME_CALL)
		*out = ruby_call_meaning(method_name(state, cause->site), cause);
	return lock || cause->class == CAUSE_RUNTIME_CALL;
}
