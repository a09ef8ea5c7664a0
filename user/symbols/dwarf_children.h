/*
 * Starts, asks and ends the children that parse DWARF: one for each file, and a few at a time.
 * A child that dies or hangs costs only lines of its own file.
 */
#pragma once

#include "symbols/dwarf_protocol.h"

struct dwarf_files {
	int file;	/* -1 if there is no DWARF, like the next */
	int supplement; /* what dwz moved out of several debug files */
	uint64_t bytes; /* of the file's DWARF, unpacked */
};

struct dwarf_children;
struct dwarf_source;

struct dwarf_children *dwarf_children_new(void);
/* Call after freeing its sources. */
void dwarf_children_free(struct dwarf_children *children);

/* Ends those that have long been idle. It never blocks, and any thread may call it. */
void dwarf_children_trim(struct dwarf_children *children);

/* Starts nothing yet. The descriptors must outlive it. */
struct dwarf_source *dwarf_source_new(struct dwarf_children *children, struct dwarf_files files);
void dwarf_source_free(struct dwarf_source *source);

enum dwarf_outcome {
	DWARF_ANSWERED,
	DWARF_TOO_COSTLY,  /* the question ended a child, as it would again */
	DWARF_UNAVAILABLE, /* no child, or no time, could be had just now */
};

/*
 * May take seconds. One thread at a time may ask a source. Whatever the child sends, the answer's
 * texts are terminated and its depth is in range.
 */
enum dwarf_outcome dwarf_source_ask(struct dwarf_source *source,
				    const struct dwarf_question *question,
				    struct dwarf_answer *answer);
