/* What a process's stacks may still have read of its files' DWARF. Whoever first needs it pays. */
#pragma once

#include <stdint.h>

#define MAX_DWARF_BYTES (512 << 20)
/* libdw takes up to 110 bytes for each byte of a table as it decodes it, and keeps half. */
#define MAX_ALL_LINE_BYTES (8 << 20)

struct dwarf_room {
	uint64_t section_bytes;
	uint64_t line_bytes;
};

#define FULL_DWARF_ROOM ((struct dwarf_room){MAX_DWARF_BYTES, MAX_ALL_LINE_BYTES})
