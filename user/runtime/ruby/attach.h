#pragma once

#include "runtime/ruby/vm.h"

/*
 * Finds the VM, and a layout that agrees with it. Sets `facts` as far as it gets.
 * With RUNTIME_READY, the caller must free `vm->layout`.
 */
enum runtime_match ruby_vm_find(const struct runtime_context *context, struct ruby_vm *vm,
				struct runtime_facts *facts);
