/* What each of Python's waits means, and what its locks are called. */
#pragma once

#include "runtime/python/state.h"

struct python_locks *python_locks_new(void);
void python_locks_free(struct python_locks *locks);
void python_locks_begin_sweep(struct python *python);

/* These are the runtime's operations of the same names. */
bool python_explain(void *state, const struct wait_cause *cause, struct wait_meaning *out);
void python_study_wait(void *state, const struct thread_view *waiter, const struct stack *stack);

/* For the lock that an import's waiters sleep on: importlib's own, which has the owner. Else 0. */
python_ref python_import_lock(const struct python *python, remote_addr lock);

/* By the variable that has it, for a thread that waits for it. May be NULL. */
char *python_name_semaphore(const struct python *python, const struct python_raw_stack *stack,
			    python_ref semaphore);
