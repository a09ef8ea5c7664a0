#include "runtime/ruby/share_lock.h"

#include "runtime/ruby/classes.h"
#include "runtime/ruby/hashes.h"

bool is_condition_loop(const char *method)
{
	return !g_strcmp0(method, "MonitorMixin::ConditionVariable#wait_while");
}

bool is_share_lock_method(const char *method)
{
	return method && g_str_has_prefix(method, SHARE_LOCK_CLASS "#");
}

remote_addr share_lock_holder(const struct ruby_vm *vm, GHashTable *threads, ruby_value lock)
{
	g_autoptr(GHashTable) by_object = g_hash_table_new(NULL, NULL);
	/* Rails renamed it after 8.1. */
	ruby_value exclusive = ruby_variable_named(vm, lock, "@exclusive_thread")
				       ?: ruby_variable_named(vm, lock, "@exclusive_owner");

	for_each_value(void, thread, threads) {
		ruby_value object =
			ruby_word(vm, GPOINTER_TO_SIZE(thread) + vm->layout->thread_self);

		if (object)
			g_hash_table_insert(by_object, NUMBER_KEY(object), thread);
	}
	if (exclusive && exclusive != vm->layout->nil)
		return GPOINTER_TO_SIZE(g_hash_table_lookup(by_object, NUMBER_KEY(exclusive)));

	/* A thread gives up its shares while it waits, so each of these is in the way. */
	g_autoptr(GArray) sharers = ruby_hash_keys(vm, ruby_variable_named(vm, lock, "@sharing"));

	for_each_element(const ruby_value, sharer, sharers) {
		void *thread = g_hash_table_lookup(by_object, NUMBER_KEY(*sharer));

		if (thread)
			return GPOINTER_TO_SIZE(thread);
	}
	return 0;
}
