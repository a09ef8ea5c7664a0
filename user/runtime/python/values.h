/* The objects that a thread's frames refer to. */
#pragma once

#include "runtime/python/codes.h"

/*
 * Appends the python_ref of each context manager whose `with` statement the thread is in, those of
 * an ExitStack or a suspended @contextmanager included. `generators`, which may be NULL, gets the
 * locals of the latter.
 */
void python_add_entered(const struct python_vm *vm, struct python_codes *codes,
			const struct python_raw_stack *stack, GArray *managers, GArray *generators);

/* Appends the python_refs of a frame's first locals. */
void python_add_locals(const struct python_vm *vm, struct python_codes *codes,
		       const struct python_raw_frame *frame, GArray *locals);

/* The first local of a frame that is still there. */
python_ref python_receiver(const struct python_vm *vm, const struct python_raw_frame *frame);
