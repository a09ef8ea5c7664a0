/* Finds a CPython with only its exported symbols, and checks a layout against it. */
#pragma once

#include "runtime/python/vm.h"
#include "runtime/runtime.h"

/* Sets `vm` only with RUNTIME_READY. The caller then frees its `types`. */
enum runtime_match python_vm_find(const struct runtime_context *context, struct python_vm *vm,
				  struct runtime_facts *facts);
