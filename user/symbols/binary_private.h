/* The parts of a binary, for the files that implement it. */
#pragma once

#include "symbols/binary.h"
#include "symbols/debug_info.h"

struct binary {
	gatomicrefcount references;
	/* Guards the loading and the three tables of names. The rest does not change after that. */
	GMutex lock;
	bool load_tried;
	int descriptor;
	char *name;
	Elf *elf; /* NULL if its separate debug file has the symbols */
	struct table_room room;
	struct cfi *cfi;
	struct debug_info debug;
	GArray *segments;	  /* GElf_Phdr, the loadable ones */
	GHashTable *sections;	  /* their addresses, by name */
	GArray *symbols;	  /* struct symbol */
	GArray *thread_variables; /* the same, only for a Rust program; else NULL */
	GArray *function_starts;  /* uint64_t, ascending, from the unwind table's index */
	uint64_t dynamic;	  /* the address of its dynamic section, or 0 */
	enum libc_family libc;
	const struct unread_runtime *unread_runtime;
	enum frame_role role;
	bool is_static;
	GHashTable *plain_frames; /* address to a GPtrArray of frames, by symbols alone */
	GHashTable *frames;	  /* the same, with lines and inlined functions */
	GHashTable *members;	  /* a string or NULL, by a hash of the question */
	/* Apart from `lock`, so that an answer that takes seconds delays no cached name. */
	GMutex dwarf_lock;
	struct dwarf_source *dwarf; /* NULL if it has none */
	int lacks_lines;	    /* atomic */
};

/* The role of the code in the file at `path`, before looking at any one function. */
enum frame_role binary_role(const struct binary *binary, const char *path,
			    runtime_file_test *is_runtime);
