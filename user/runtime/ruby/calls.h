#pragma once

#include "runtime/runtime.h"

/* What a thread is doing while blocked in the method `name`, which may be NULL if unknown. */
struct wait_meaning ruby_call_meaning(const char *name, const struct wait_cause *cause);

/* True for a method that waits by itself. */
bool ruby_call_is_known(const char *name);
