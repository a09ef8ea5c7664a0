/* Stacks written as text. */
#pragma once

#include "model/stack.h"
#include "testing.h"

/*
 * Frames, innermost first, with " < " between them. Each is FUNCTION[@PATH:LINE], after "~" for
 * the runtime's code or "+" for a library's. The stack lasts until the test ends.
 */
struct stack *stack_of(const char *text);
