/* The files and connections that a Ruby thread's frames refer to. */
#pragma once

#include "runtime/ruby/objects.h"

/*
 * Appends a struct thread_descriptor for each. `classes` is the caller's cache, a table made with
 * g_direct_hash, which it should empty now and then.
 */
void ruby_list_descriptors(const struct ruby_vm *vm, const struct address_space *space,
			   GHashTable *classes, remote_addr thread, GArray *descriptors);
