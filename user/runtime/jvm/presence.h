/* What tells a JVM from a native program. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_words jvm_words;

bool jvm_owns_file(const struct binary *binary, const char *path, const char *name);

/* The module that has a JVM, HotSpot or not; or NULL. */
const struct module *jvm_library(const struct address_space *space);
