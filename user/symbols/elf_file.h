/*
 * Opens a target's ELF file at a bounded cost. libelf and libdw load whole sections, of whatever
 * size the file claims, and a sparse or compressed file can claim gigabytes for nothing.
 */
#pragma once

#include <libelf.h>

#include "base/base.h"

/*
 * The file is read, not mapped: a mapped one that its owner truncates would crash waitwho.
 * Returns NULL if it is no ELF file for this processor, or if its tables are too large: its
 * symbols, names, notes and unwind rules. Otherwise it adds their size to `bytes`.
 */
Elf *elf_file_open(int descriptor, uint64_t *bytes);

/*
 * Takes the size of its DWARF, unpacked, from `room`. If that is too large, it returns false and
 * takes only what it had to load to find out.
 */
bool elf_file_dwarf_fits(Elf *elf, uint64_t *room);
