/* A library may hide its globals and its fields, but export short functions that read them. */
#pragma once

#include "process/process.h"

struct load {
	remote_addr address;
	uint64_t value; /* the word there */
};

/*
 * What `function` would read from memory, in order, if it were called with no arguments and took
 * no branch: a GArray of struct load. Nothing is run. Addresses that depend on arithmetic are
 * left out, and the rest are only candidates for the caller to check.
 */
GArray *function_loads(const struct process *process, remote_addr function);

/* The offset of a field that an accessor reads from its first argument, after `skipped` others. Or
 * -1. */
int field_read_by(const struct process *process, remote_addr function, int skipped);
