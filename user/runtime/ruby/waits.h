/* Gives a Ruby thread's wait its meaning, and the lock that it is for an identity. */
#pragma once

#include "runtime/ruby/state.h"

struct ruby_waits *ruby_waits_new(void);
void ruby_waits_free(struct ruby_waits *waits);
void ruby_waits_begin_sweep(struct ruby *ruby);

/* NULL unless the wait is for a lock or the GVL. */
struct lock_identity *ruby_lock_of(struct ruby *ruby, const struct wait_cause *cause);
bool ruby_awaits_share_lock(const struct wait_cause *cause);
bool ruby_awaits_old_autoload(const struct wait_cause *cause);

/* For struct runtime_ops. */
void ruby_study_wait(void *state, const struct thread_view *waiter, const struct stack *stack);
bool ruby_refine_by_frames(void *state, const struct thread_view *waiter, struct wait_cause *cause);
bool ruby_explain(void *state, const struct wait_cause *cause, struct wait_meaning *out);
