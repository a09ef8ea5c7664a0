/* What a Rust program's symbols say of it. */
#pragma once

#include "runtime/runtime.h"
#include "runtimes/rust_layout.h"

struct rust_program {
	struct rust_code functions[RUST_FUNCTION_COUNT];
	bool has_tokio;		    /* with one of its schedulers */
	const char *other_executor; /* whose tasks are not followed; or NULL */
};

/* The executable, if it is in Rust and has its symbols. It lasts until the next look-up. */
const struct module *rust_executable(const struct address_space *space);

/* False unless there is one, and its C library has been loaded. */
bool rust_program_read(const struct address_space *space, struct rust_program *out);
