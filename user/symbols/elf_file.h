/*
 * Opens a target's ELF file at a bounded cost. libelf loads whole sections, of whatever
 * size the file claims, and a sparse or compressed file can claim gigabytes for nothing.
 */
#pragma once

#include <gelf.h>

#include "base/base.h"

/* Of all files together. */
#define MAX_ALL_TABLE_BYTES (384 << 20)

/* The memory that one binary's tables take: symbols, names, notes and unwind rules. */
struct table_room {
	uint64_t *all_bytes; /* atomic; that all binaries have taken */
	uint64_t bytes;
	bool was_full; /* a file was refused that would have fitted alone */
};

/* False if they are too many, for one file or beside all the others. */
bool table_room_take(struct table_room *room, uint64_t bytes);
void table_room_release(struct table_room *room);

/*
 * The file is read, not mapped: a mapped one that its owner truncates would crash waitwho.
 * Returns NULL if it is no ELF file for this processor, or if there is no room for its tables.
 */
Elf *elf_file_open(int descriptor, struct table_room *room);

/* The section of that name, if it has contents; else NULL. */
Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header);

/* The size that its DWARF claims, unpacked. */
uint64_t elf_file_dwarf_bytes(Elf *elf, int descriptor);
