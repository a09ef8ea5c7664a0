/* Finds the Ruby thread that holds a lock, and where it stands. */
#pragma once

#include "runtime/ruby/state.h"

struct ruby_holders *ruby_holders_new(void);
void ruby_holders_free(struct ruby_holders *holders);
void ruby_holders_begin_sweep(struct ruby_holders *holders);

/* For struct runtime_ops. */
bool ruby_find_holder(void *state, const struct wait_cause *cause, struct holder *out);
thread_id ruby_thread_joined_by(void *state, const struct raw_thread_state *raw_state);
