/* The parts of a binary, for the two files that implement it. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "symbols/binary.h"
#include "symbols/debug_info.h"

struct binary {
	gatomicrefcount references;
	/* Guards libelf, libdw and `frames`. The other fields do not change once it is loaded. */
	GMutex lock;
	bool load_tried;
	int descriptor;
	char *name;
	Elf *elf;
	uint64_t table_bytes;
	Dwarf_CFI *cfi;
	struct debug_info *debug;
	GArray *segments;	 /* GElf_Phdr, the loadable ones */
	GArray *symbols;	 /* struct symbol */
	GArray *function_starts; /* uint64_t, ascending, from the unwind table's index */
	enum libc_family libc;
	enum frame_role role;
	bool is_static;
	GHashTable *frames; /* address to a GPtrArray of frames */
};

/* The role of the code in the file at `path`, before looking at any one function. */
enum frame_role binary_role(const struct binary *binary, const char *path);
