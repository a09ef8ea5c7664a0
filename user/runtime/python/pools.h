/* Reads connection pools, executors and event loops. These are the runtime's operations. */
#pragma once

#include "runtime/python/state.h"

extern const struct server_ops python_servers;

bool python_loop_has_waiters(void *state, const struct user_regs *thread);
