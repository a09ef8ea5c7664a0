/* Which of a history's files go, to keep it within its bounds. */
#pragma once

#include "history/directory.h"

/* Counted, since it may be dropped while it is read or written. The store's lock guards it. */
struct stored_file {
	struct file_facts facts; /* its number is 0 until the directory is to get it */
	char *bytes;		 /* NULL once only the directory has them */
	size_t saved;		 /* the part that the directory has */
	size_t preamble;
	bool is_current;
	bool is_protected;
};

/* What it takes on a disk. */
size_t stored_size(const struct stored_file *file);

/*
 * Of `files`, oldest first: the one to drop next so that they take at most `most` bytes, or NULL.
 * With `only_in_memory`, the others neither count nor go.
 */
struct stored_file *next_to_drop(const GPtrArray *files, size_t most, bool only_in_memory);
