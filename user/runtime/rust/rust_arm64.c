/* Rust is not read here. Its row in symbols/unread_runtimes.c says what a report leaves out. */
#include "runtime/rust/rust.h"

static enum runtime_match recognise(const struct runtime_context *context,
				    struct runtime_facts *facts, void **state)
{
	(void)context, (void)facts, (void)state;
	return RUNTIME_ABSENT;
}

const struct runtime_ops rust_runtime = {.name = "rust", .open = recognise};
