/* The files of a history on disk. Any of these calls may block. */
#pragma once

#include "base/base.h"

enum file_kind {
	FILE_RECORDING,
	FILE_FINDINGS,
	FILE_LOSSES,
	FILE_KIND_COUNT,
};

/* Times are in microseconds since 1970. */
struct file_facts {
	enum file_kind kind;
	uint64_t number; /* they are in this order, whatever the clock did */
	int64_t started_at, ended_at;
	size_t size;
};

char *file_name(const struct file_facts *file);

/*
 * Makes the directory if need be, and locks it. Returns its descriptor, or -1 with errno set:
 * EWOULDBLOCK if another daemon has it.
 */
int directory_open(const char *path);

/* A GArray of struct file_facts, by number. It has only this user's files with such names. */
GArray *directory_list(const char *path);

/* Writes `size` bytes at `offset`. Returns false with errno set. */
bool directory_write(int directory, const struct file_facts *file, const void *bytes, size_t size,
		     size_t offset);
void directory_remove(int directory, const struct file_facts *file);

/* NULL if it cannot be read. */
GBytes *directory_read(const char *path, const struct file_facts *file);
