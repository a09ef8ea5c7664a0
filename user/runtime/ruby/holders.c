#include "runtime/ruby/holders.h"

#include "model/lock_site.h"
#include "runtime/ruby/loading.h"
#include "runtime/ruby/locks.h"
#include "runtime/ruby/old_monitor.h"
#include "runtime/ruby/share_lock.h"
#include "runtime/ruby/waits.h"

struct ruby_holders {
	/* Those that have left a lock behind, by lock: at this sweep and at the last. */
	GHashTable *leavers, *earlier_leavers;
};

struct ruby_holders *ruby_holders_new(void)
{
	return g_memdup2(
		&(struct ruby_holders){g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)},
		sizeof(struct ruby_holders));
}

void ruby_holders_free(struct ruby_holders *holders)
{
	g_hash_table_unref(holders->leavers);
	g_hash_table_unref(holders->earlier_leavers);
	g_free(holders);
}

void ruby_holders_begin_sweep(struct ruby_holders *holders)
{
	g_hash_table_unref(holders->earlier_leavers);
	holders->earlier_leavers = holders->leavers;
	holders->leavers = g_hash_table_new(NULL, NULL);
}

/* A thread that has leaked a Monitor can still enter it, and then looks as if it were inside. */
static enum holder_place place_of(const struct ruby *ruby, remote_addr holder, ruby_value mutex)
{
	void *lock = NUMBER_KEY(mutex);
	bool had_left =
		g_hash_table_lookup(ruby->holders->earlier_leavers, lock) == NUMBER_KEY(holder);
	enum holder_place place = ruby_holder_place(&ruby->vm, holder, mutex);

	if (!had_left && (place == PLACE_NO_BLOCK || place == PLACE_GUARDED))
		had_left = ruby_old_monitor_was_leaked(&ruby->vm, ruby->threads, holder, mutex);
	if (!had_left)
		return place;
	g_hash_table_insert(ruby->holders->leavers, lock, NUMBER_KEY(holder));
	return PLACE_LEFT;
}

static remote_addr holder_of(const struct ruby *ruby, const struct wait_cause *cause)
{
	const struct ruby_vm *vm = &ruby->vm;

	if (cause->class == CAUSE_GVL)
		return ruby_gvl_holder(ruby_read_memory, (void *)vm->process, &vm->config,
				       cause->address - vm->layout->shared.root_gvl_owner);
	if (ruby_awaits_share_lock(cause))
		return share_lock_holder(vm, ruby->threads, cause->address);
	if (ruby_awaits_old_autoload(cause))
		return ruby_autoload_thread(vm, cause->address);
	return ruby_mutex_holder(vm, ruby->threads, cause->address);
}

bool ruby_find_holder(void *state, const struct wait_cause *cause, struct holder *out)
{
	struct ruby *ruby = state;
	const struct lock_identity *lock = ruby_lock_of(ruby, cause);

	if (!lock)
		return false;

	remote_addr holder = holder_of(ruby, cause);
	thread_id id = ruby_thread_id(ruby, holder);

	if (!id)
		*out = (struct holder){.unknown_reason = ruby_awaits_share_lock(cause)
								 ? "the lock names no living thread"
								 : "the lock was changing hands"};
	/* Rails takes and releases a ShareLock in separate calls, so no frame shows a leak. */
	else if (cause->class == CAUSE_GVL || ruby_awaits_share_lock(cause) ||
		 lock_is_initialiser(lock))
		*out = (struct holder){HOLDER_ALIVE, PLACE_INSIDE, .thread = id};
	else
		*out = (struct holder){HOLDER_ALIVE, place_of(ruby, holder, cause->address),
				       .thread = id};
	if (id && cause->class != CAUSE_GVL)
		out->joined = ruby_thread_id(ruby, ruby_joined_thread(&ruby->vm, holder));
	return true;
}

thread_id ruby_thread_joined_by(void *state, const struct raw_thread_state *raw_state)
{
	const struct ruby *ruby = state;
	remote_addr thread = ruby_thread_at(ruby, &raw_state->regs);

	return thread ? ruby_thread_id(ruby, ruby_joined_thread(&ruby->vm, thread)) : 0;
}
