/* What waitwho and the child that parses a file's DWARF say to each other, a message at a time. */
#pragma once

#include "base/base.h"

/* The child is waitwho itself, started under this name. */
#define DWARF_CHILD_NAME "waitwho-dwarf"
#define DWARF_CHILD_MEMORY_BYTES (96 << 20)

enum dwarf_child_descriptor {
	CHILD_SOCKET,
	CHILD_FILE,
	CHILD_SUPPLEMENT, /* closed if there is none */
	CHILD_DESCRIPTORS,
};

#define MAX_INLINE_DEPTH 16
/* With its zero. Neither the demangler nor a frame takes more. */
#define DWARF_TEXT_BYTES 1025

struct dwarf_question {
	uint64_t code; /* an address */
	/* If a symbol is named: which part of that variable is at `offset`, as `code` declares it?
	 */
	char symbol[DWARF_TEXT_BYTES];
	uint64_t variable;
	uint64_t offset;
};

/* A text that is unknown is empty. */
struct source_position {
	char inlined_function[DWARF_TEXT_BYTES]; /* empty for the function that the symbol names */
	char path[DWARF_TEXT_BYTES];
	int line;
};

struct dwarf_answer {
	char member[DWARF_TEXT_BYTES]; /* ".hits" or "[3].count" */
	uint32_t has_member;
	/* Innermost first, and at least one: the last is the function that has the others inlined.
	 */
	uint32_t depth;
	struct source_position positions[MAX_INLINE_DEPTH];
};
