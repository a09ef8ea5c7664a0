/* Decodes a code object's tables. Positions count code units, of two bytes. */
#pragma once

#include "runtime/python/layout.h"

/* 0 if the instruction has none. */
int python_line_at(unsigned int minor, GBytes *table, int first_line, uint32_t position);

/* From 3.11. */
struct python_handler {
	uint32_t start, end;
	uint32_t target;
	uint32_t depth; /* of the value stack, on the way there */
};

/* A GArray of them, in order and apart. `table` may be NULL. */
GArray *python_handlers(GBytes *table);

/* True if the instruction at `position` can lead back to itself, if only by an exception. */
bool python_is_in_loop(const struct python_layout *layout, GBytes *bytecode, const GArray *handlers,
		       uint32_t position);

bool python_has_with(const struct python_layout *layout, GBytes *bytecode);

/* True if the instruction at `position` calls a context manager's `__enter__`. */
bool python_enters_with(const struct python_layout *layout, GBytes *bytecode,
			const GArray *handlers, uint32_t position);
