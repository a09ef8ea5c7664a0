/* Layouts, from the descriptions of its types that a Go binary keeps for reflection. */
#pragma once

#include "runtime/go/functions.h"

struct go_field {
	remote_addr type; /* 0 if there is no such field */
	uint32_t offset;
	uint32_t size;
};

/* `path` may lead through structs: "sched.pc". */
struct go_field go_field_of(struct go_functions *functions, remote_addr type, const char *path);

/* What the pointer at `path` points to, or 0. */
remote_addr go_type_behind(struct go_functions *functions, remote_addr type, const char *path);

/* The struct with a field of that name which `function` allocates; or 0. It accepts NULL. */
remote_addr go_type_made_by(struct go_functions *functions, const struct go_function *function,
			    const char *field);

/* A GArray of remote_addr: all that the function's code may take the address of. */
GArray *go_addresses_in(struct go_functions *functions, const struct go_function *function,
			bool also_loaded);

struct go_wanted_field {
	remote_addr type;
	const char *path;
	uint32_t size; /* that it must have */
	uint32_t *offset;
};

/* Sets each `offset`. False if one is missing. The list ends with one that has no path. */
bool go_find_fields(struct go_functions *functions, const struct go_wanted_field *wanted);
