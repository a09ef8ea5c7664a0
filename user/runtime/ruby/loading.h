/* The interpreter's own locks, which let one thread at a time autoload or require a file. */
#pragma once

#include "runtime/ruby/objects.h"

/* From 3.2 an autoload has a Mutex. Before, its waiters only sleep. */
static inline bool ruby_autoload_has_mutex(const struct ruby_vm *vm)
{
	return vm->layout->since.major * 100 + vm->layout->since.minor >= 302;
}

/* Up to 3.1: the autoload that `thread` waits for, or 0. `sp` is its machine stack's pointer. */
remote_addr ruby_awaited_autoload(const struct ruby_vm *vm, remote_addr thread, remote_addr sp);

/* Up to 3.1: the thread that runs it, or 0. */
remote_addr ruby_autoload_thread(const struct ruby_vm *vm, remote_addr autoload);

/* The file that it loads, or NULL. */
char *ruby_autoload_name(const struct ruby_vm *vm, remote_addr autoload);

/* If the Mutex that `waiter` waits for is one of these locks, sets its type and any name. */
bool ruby_name_loading_lock(const struct ruby_vm *vm, const struct ruby_raw_stack *waiter,
			    remote_addr sp, struct lock_identity *lock);
