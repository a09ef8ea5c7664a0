/* The reading of a Go function's instructions, which each processor has a file for. */
#pragma once

#include "runtime/go/ops.h"

/* Appends to `ops` at least one struct op for each instruction in `code`, in their order. */
void go_reduce_code(const struct go_function *function, const uint8_t *code, size_t size,
		    GArray *ops);

/*
 * Appends a remote_addr for each address that `code` takes, or with `also_loaded` reads from. Some
 * may be no instruction's, so the caller checks what is there.
 */
void go_find_addresses(const struct go_function *function, const uint8_t *code, size_t size,
		       bool also_loaded, GArray *addresses);
