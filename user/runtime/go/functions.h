/* The table of functions that every Go binary keeps for its own tracebacks: "pclntab". */
#pragma once

#include "process/process.h"
#include "runtime/go/abi.h"
#include "runtime/go/budget.h"

struct go_functions;

/* Where the binary's parts are. */
struct go_segments {
	remote_addr text, text_end;
	remote_addr variables;	   /* all below is constant */
	remote_addr data, bss_end; /* the variables that hold pointers */
};

enum go_function_flag {
	GO_IS_OUTERMOST = 1 << 0,
	GO_SWITCHES_STACKS = 1 << 1,
};

/* It lasts as long as the table. */
struct go_function {
	remote_addr entry, end;
	char *name;
	uint32_t index;
	uint32_t unit;
	uint8_t id;
	uint8_t flags;
	/* Of go_value_at. Each is 0 if it has none. */
	uint32_t frame_sizes, files, lines, stack_map_indexes, inline_indexes;
	remote_addr argument_maps, local_maps, inline_tree, open_defers;
};

/* Searches the binary's writable data for the runtime's description of it. NULL if it has none. */
struct go_functions *go_functions_find(const struct process *process, remote_addr start,
				       uint64_t size);
void go_functions_free(struct go_functions *functions);

const struct go_segments *go_segments_of(const struct go_functions *functions);

/* True for Go 1.18 and 1.19. */
bool go_has_old_format(const struct go_functions *functions);

/* All that reads this process shares it. At first it has the time for an attach. */
struct go_budget *go_budget_of(struct go_functions *functions);
bool go_is_late(struct go_functions *functions);

/* These two return NULL if there is none. */
const struct go_function *go_function_at(struct go_functions *functions, remote_addr pc);
/* It must be in the package of `neighbour`, or in the runtime if that is NULL. */
const struct go_function *go_function_named(struct go_functions *functions, const char *name,
					    const struct go_function *neighbour);

/* True once it has had to refuse a function, for lack of room. */
bool go_functions_are_full(const struct go_functions *functions);

/* What one of the function's tables has for `pc`, or -1. */
int32_t go_value_at(struct go_functions *functions, const struct go_function *function,
		    uint32_t table, remote_addr pc);

/* Reads the binary's constants through a cache. Gives zeros where it cannot. */
void go_read_constant(struct go_functions *functions, remote_addr address, void *out, size_t size);

/* Frees that cache. */
void go_forget_constants(struct go_functions *functions);

struct go_position {
	char *function;
	char *path; /* or NULL */
	int line;
	bool is_wrapper; /* the compiler made the function, and tracebacks leave it out */
};

/* A GArray of them, innermost first: one for each inlined call at `pc`, then the function's own. */
GArray *go_positions_at(struct go_functions *functions, const struct go_function *function,
			remote_addr pc);
