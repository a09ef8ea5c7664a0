/*
 * The files of a history, bounded by age and by size. They are written to memory, and a thread of
 * the store's own copies them to its directory, if it has one. Any thread may call these.
 * Times are in microseconds since 1970.
 */
#pragma once

#include "history/directory.h"

/* Without a directory, or while that takes nothing. */
#define MAX_MEMORY_MIB 8

/* Of a file of findings or of losses. */
#define MAX_LINES_FILE_SECONDS 3600

struct store;

struct store_options {
	const char *directory; /* or NULL */
	double keep_seconds;
	double keep_bytes;
};

/*
 * Fails for a directory that can never work. It waits only briefly for a slow one.
 * `on_loaded` is called once, in the store's thread, when an earlier daemon's files can be read.
 */
struct store *store_open(struct store_options options,
			 void (*on_loaded)(void *context, struct store *store), void *context,
			 GError **error);
/* Waits until the directory has all that it takes. */
void store_close(struct store *store);

/* True if the current file of this kind is old or large enough to end, or if there is none. */
bool store_is_file_due(struct store *store, enum file_kind kind, int64_t now);
void store_begin_file(struct store *store, enum file_kind kind, int64_t now);
void store_append(struct store *store, enum file_kind kind, const void *bytes, size_t size,
		  int64_t now);

/* What the current file has so far repeats earlier ones, and does not make it due. */
void store_mark_preamble(struct store *store, enum file_kind kind);

/* The recordings of this stretch, which may reach into the future, are the last to make room. */
void store_protect(struct store *store, int64_t from, int64_t until);

/* Returns false to end the visits. `bytes` is NULL if the file cannot be read. */
typedef bool store_visitor(void *context, GBytes *bytes);

/* Visits, oldest first, the files that have some of the stretch. This may block. */
void store_read(struct store *store, enum file_kind kind, int64_t from, int64_t until,
		store_visitor *visit, void *context);

struct store_health {
	size_t bytes;
	int64_t starts_at; /* of its oldest recording, within `keep_seconds`; 0 if it has none */
	uint64_t failed_writes;
};

struct store_health store_health(struct store *store, int64_t now);
