/* Where the report goes. An existing file changes only when a whole report replaces it. */
#pragma once

#include "base/base.h"

/* Says now whether writing will work later, and changes nothing. NULL is standard output. */
bool output_check(const char *path, GError **error);

bool output_write(const char *path, const GString *report, GError **error);

/* A file that is written during the run. A new one has its name from the first bytes on. */
struct growing_file;

/* Touches no file. NULL for standard output, a pipe or a device. */
struct growing_file *growing_file_new(const char *path);
/* Accepts NULL. */
void growing_file_free(void *growing);

/* A failure is kept for growing_file_finish. */
void growing_file_append(struct growing_file *growing, const char *bytes, size_t size);
bool growing_file_finish(struct growing_file *growing, GError **error);
