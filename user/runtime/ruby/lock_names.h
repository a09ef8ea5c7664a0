#pragma once

#include "runtime/ruby/vm.h"

/*
 * Tells a Monitor from a Mutex, and names it by what refers to it near the waiter's call: the
 * class that includes MonitorMixin, an instance variable, or a constant. May leave it unnamed.
 */
void ruby_name_lock(const struct ruby_vm *vm, const struct ruby_raw_stack *waiter,
		    struct lock_identity *lock);

/* The variable or constant by which the frames from `first` outwards know `object`, or NULL. */
char *ruby_name_in_frames(const struct ruby_vm *vm, const struct ruby_raw_stack *stack,
			  uint32_t first, ruby_value object);
