/* Recognises a Go program. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_words go_words;

bool go_owns_file(const struct binary *binary, const char *path, const char *name);

/* The file that has Go's runtime, or NULL. */
const struct module *go_module(const struct address_space *space);

/* What the linker recorded. Each may be NULL. */
struct go_build {
	char *version; /* "1.22.3" */
	char *package; /* the import path of the main package */
};

struct go_build go_build_of(const struct module *module);
void go_build_clear(struct go_build *build);
