/* A signal handler that asks for a lock which the code that it interrupted holds. */
#pragma once

#include "model/resolved_events.h"

/*
 * For a waiter in a signal handler, whose lock records no owner. True if the signal interrupted the
 * code that takes that lock, and no other thread is inside that code.
 */
bool reenters_lock(const struct thread_state *waiter, GHashTable *thread_states);
