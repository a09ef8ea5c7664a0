/* Finds the program's own code where the compiler has inlined it into a library's function. */
#pragma once

#include "symbols/address_space.h"

/*
 * Without debug information, a thread's closure or a task may leave no frame of its own. The
 * function that it was inlined into is then shown as the program's.
 */
void rust_mark_inlined_code(const struct address_space *space, GPtrArray *frames);
