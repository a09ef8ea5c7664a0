/* What tells a Ruby from a native program. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_words ruby_words;

bool ruby_owns_file(const struct binary *binary, const char *path, const char *name);

/* The module that has CRuby, or NULL. */
const struct module *ruby_interpreter(const struct address_space *space);

/* "3.1.2". */
char *ruby_release(const struct module *ruby);
