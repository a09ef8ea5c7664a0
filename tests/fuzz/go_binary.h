/* What a Go binary says of itself: its functions, with their code and tables, and its types. */
#pragma once

#include "world.h"

/*
 * Every function has this frame. From the stack pointer up, it has its callee's first argument, a
 * deferred closure, two other variables, the bits of its defers, and the frame pointer.
 */
#define GO_FRAME_BYTES 48
#define GO_CLOSURE_SLOT 8
#define GO_VARIABLE_SLOT 16
#define GO_DEFER_BITS 39

/* It must come first. Without `is_new`, the tables are Go 1.19's. */
void go_start_binary(bool is_new);
/* Types come before this, and variables after it. */
void go_start_variables(void);
void go_end_binary(void);

struct go_member {
	const char *name;
	remote_addr type;
	size_t offset;
};

remote_addr go_new_plain_type(size_t size);
remote_addr go_new_pointer_type(remote_addr element);
/* The list ends with one that has no name. */
remote_addr go_new_struct_type(size_t size, const struct go_member *members);

/*
 * Adds a function, and returns its entry. It has an open-coded defer if its name has "Open". Its
 * code is words with spaces between them:
 *
 *   4889c8     those bytes
 *   <name      a call; >name is a jump. An unknown function is added, and only calls and returns.
 *   &address   puts that in rax; *address puts what is there
 *   ^          a jump to its own start
 *   |          where its goroutines stand
 *   {name }    around the code of an inlined call
 */
remote_addr go_new_function(const char *name, const char *code, ...) G_GNUC_PRINTF(2, 3);

/* The place of its "|". This too adds an unknown function. */
remote_addr go_pc_in(const char *name);
