/* A process's binaries, and where it has them. One worker at a time uses it. */
#pragma once

#include "model/line_facts.h"
#include "symbols/binary.h"

struct address_space;

struct module {
	struct mapping mapping;
	struct binary *binary; /* NULL if the file cannot be read */
	uint64_t bias;
	bool was_needed; /* some thread was in its code */
	bool is_put_off; /* for want of a descriptor or memory, so each refresh tries again */
};

struct address_space *address_space_new(struct process *process, struct binary_cache *cache);
void address_space_free(struct address_space *space);

/*
 * Rereads the mappings. Files are opened now, so that stacks
 * still resolve after the process has gone.
 */
void address_space_refresh(struct address_space *space);

/* Counts the refreshes that found other mappings than before. */
unsigned int address_space_changes(const struct address_space *space);

/* True, once, after a refresh has opened a file for which an earlier one had no room. */
bool address_space_take_recovery(struct address_space *space);

/* Lets the next look-up of an unknown address reread the mappings, once. */
void address_space_allow_refresh(struct address_space *space);

/* For the frames and the members that are named from now on. At first it is LINES_NONE. */
void address_space_set_line_effort(struct address_space *space, enum line_effort effort);
enum line_effort address_space_line_effort(const struct address_space *space);

/* The sum of binary_table_bytes, as of the latest refresh. */
uint64_t address_space_table_bytes(const struct address_space *space);

/* Declares the range in which a runtime generates code, and whose frames it decodes itself. */
void address_space_set_generated(struct address_space *space, remote_addr start, remote_addr end);
bool address_space_is_generated(const struct address_space *space, remote_addr address);

/* A GArray of struct module, by address. It and its elements last until the next look-up. */
const GArray *address_space_modules(const struct address_space *space);

bool address_space_uses_musl(const struct address_space *space);

/* The module whose code is at `address`, or NULL. */
const struct module *address_space_code_at(struct address_space *space, remote_addr address);

/* True if one of its files has that address, in its code or its variables. */
bool address_space_is_static(const struct address_space *space, remote_addr address);

/* The name of the variable at `address`, with an offset if it is inside one, or NULL. */
char *address_space_variable_at(const struct address_space *space, remote_addr address);

/* The same, with the member or the element if the code at `user` has debug information. */
struct data_place address_space_place(const struct address_space *space, remote_addr address,
				      remote_addr user);

/* Where the function of that name starts, or 0. */
remote_addr address_space_function(const struct address_space *space, const char *name);

/* Reads code from the files. Fits struct code_source. */
size_t address_space_read_code(void *space, remote_addr address, void *out, size_t size);
