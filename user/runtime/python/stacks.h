/* Makes one stack of a thread's Python frames and a C extension's. */
#pragma once

#include "runtime/python/codes.h"
#include "runtime/runtime.h"

/* `frames` has the native ones. */
void python_add_frames(const struct python_vm *vm, struct python_codes *codes,
		       const struct thread_view *thread, GPtrArray *frames);
