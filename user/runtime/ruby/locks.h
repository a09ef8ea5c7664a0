/* Who holds a Mutex or a Monitor, and whether it means to let go. */
#pragma once

#include "runtime/ruby/vm.h"

bool ruby_keeps_mutex(const struct ruby_vm *vm, remote_addr thread, ruby_value mutex);

/* Finds the thread that holds `mutex`. Returns 0 if none claims it. */
remote_addr ruby_mutex_holder(const struct ruby_vm *vm, GHashTable *threads, ruby_value mutex);

/* Whether the holder is still inside a `synchronize` block for this very lock. */
enum holder_place ruby_holder_place(const struct ruby_vm *vm, remote_addr holder, ruby_value mutex);

/* True if `object` is `mutex`, or the Monitor built on it. */
bool ruby_is_lock_object(const struct ruby_vm *vm, ruby_value object, ruby_value mutex);

/* The thread whose end `thread` waits for, with no timeout; or 0. */
remote_addr ruby_joined_thread(const struct ruby_vm *vm, remote_addr thread);
