/* Finds, in a stack, the code that took or released a lock, behind the helpers that it used. */
#pragma once

#include "model/stack.h"

/* The function that asked for the lock on which `waiter` is blocked, or NULL. */
const struct frame *stack_lock_site(const struct stack *waiter);

/* True if `other` is inside the function from which `waiter` asked for its lock. */
bool stack_shares_lock_site(const struct stack *waiter, const struct stack *other);

/* True if the frame does nothing but take a lock, perhaps around a block. */
bool frame_only_locks(const struct frame *frame);

/* True if its method's name, in lower case, fits one of `patterns`, which ends with NULL. */
bool frame_is_named(const struct frame *frame, const char *const *patterns);

/* The program's own method that a holder is in, or NULL if it has only built-in frames. */
const struct frame *stack_culprit(const struct stack *holder);

/* The same or, failing that, the frame that stack_own_frame gives. */
const struct frame *stack_place(const struct stack *stack);

/* True if the stacks leave one of the program's functions by different calls, as in a pool's loop.
 */
bool stacks_share_a_loop(const struct stack *a, const struct stack *b);

/*
 * A function that was called through a pointer, and ends by jumping to unlock, is missing from the
 * stack at the `release`. A stack from `during` the hold, under the same call, still has it.
 * Returns the repaired stack, or NULL if nothing was missing.
 */
struct stack *stack_restore_tail_caller(const struct stack *release, const struct stack *during);
