/* Source lines and inlined functions, from a binary's DWARF or from its separate debug file. */
#pragma once

#include <libelf.h>

#include "base/base.h"
#include "process/process.h"
#include "symbols/dwarf_room.h"

struct debug_info;

struct source_position {
	const char *inlined_function; /* NULL for the function that the symbol names */
	const char *path;	      /* NULL if unknown */
	int line;
};

/*
 * Finds the debug information of `binary`, which the target sees at `path`. Separate files are
 * looked for inside the target's root only. Returns NULL if there is none.
 */
struct debug_info *debug_info_open(Elf *binary, const char *path, const struct process *process);
void debug_info_close(struct debug_info *info);

/* The separate debug file, which has the symbols that were stripped, or NULL. */
Elf *debug_info_separate_file(const struct debug_info *info);

/* The size of the tables of the files that it has opened. 0 for NULL. */
uint64_t debug_info_table_bytes(const struct debug_info *info);

/* Whether something that was asked for was too large to read. Any thread may call it. */
bool debug_info_is_over_cap(const struct debug_info *info);

/*
 * Fills `out` with the positions at `address`, innermost first, and returns how many: at least
 * one, the last being the function that the others were inlined into.
 */
size_t debug_info_positions(struct debug_info *info, struct dwarf_room *room, uint64_t address,
			    struct source_position *out, size_t capacity);

/* As members_path, looking in the unit that has the code at `user`. */
char *debug_info_member(struct debug_info *info, struct dwarf_room *room, uint64_t user,
			const char *symbol, uint64_t address, uint64_t offset);
