/* Recognises CPython. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_words python_words;

bool python_owns_file(const struct binary *binary, const char *path, const char *name);

/* The executable or the library that has the interpreter, or NULL. */
const struct module *python_interpreter(const struct address_space *space);

/* "3.11.2". Before 3.11 the file tells only "3.10", and before 3.9 nothing: then it is NULL. */
char *python_release(const struct module *python);
