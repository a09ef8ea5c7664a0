/* Ruby's pools of connections and of threads, read from their objects. */
#pragma once

#include "runtime/ruby/objects.h"

/* "ActiveRecord (primary)". `waiter`'s frames from `first` outwards may know the pool by a name. */
char *ruby_pool_name(const struct ruby_vm *vm, const struct frame_rule *rule,
		     const struct ruby_raw_stack *waiter, uint32_t first);

/* `threads` is from ruby_list_threads. Appends the rb_thread_t of each living holder. */
bool ruby_read_pool(const struct ruby_vm *vm, GHashTable *threads, ruby_value pool,
		    struct pool_state *out, GArray *holders);

/* `thread` is the worker's rb_thread_t. */
bool ruby_read_thread_pool(const struct ruby_vm *vm, remote_addr thread,
			   const struct request_state *request, struct thread_pool_state *out);

/* Where `frame` is among those that it was named from, or -1. `stack` may be NULL. */
int ruby_index_of_frame(const struct ruby_raw_stack *stack, const struct frame *frame);
