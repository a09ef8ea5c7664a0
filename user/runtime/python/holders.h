/* Who has a lock: an RLock's owner, or the thread that is in a Lock's `with` statement. */
#pragma once

#include "runtime/python/state.h"

struct python_holders *python_holders_new(const struct runtime_context *context);
void python_holders_free(struct python_holders *holders);
void python_holders_begin_sweep(struct python_holders *holders);

/* The runtime's operation. */
bool python_find_holder(void *state, const struct wait_cause *cause, struct holder *out);
thread_id python_joined_thread(void *state, const struct raw_thread_state *thread);
