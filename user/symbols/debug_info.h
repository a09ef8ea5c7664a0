/* Finds a binary's DWARF, in the binary or in its separate debug file, and reads none of it. */
#pragma once

#include "process/process.h"
#include "symbols/dwarf_children.h"
#include "symbols/elf_file.h"

struct debug_info {
	Elf *separate; /* has the symbols that were stripped; NULL if there is no such file */
	int separate_descriptor;
	struct dwarf_files files;
};

#define NO_DEBUG_INFO ((struct debug_info){.files = {-1, -1, 0}})

/*
 * The target sees `binary` at `path`. Separate files are looked for inside the target's root only.
 * `descriptor` is the binary's, and must outlive the result.
 */
struct debug_info debug_info_find(Elf *binary, int descriptor, const char *path,
				  const struct process *process, struct table_room *room);
void debug_info_close(const struct debug_info *info);
