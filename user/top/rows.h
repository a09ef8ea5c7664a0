/* The list that `waitwho top` shows: an overview's findings and processes, as lines of text. */
#pragma once

#include <jansson.h>

#include "report/printer.h"

enum sort_key {
	SORT_LOST,
	SORT_PID,
	SORT_NAME,
	SORT_THREADS,
	SORT_KEY_COUNT,
};

const char *sort_key_name(enum sort_key key);

struct row {
	char *text; /* printable */
	enum ink ink;
	/* What it opens. With neither, it cannot be selected. */
	char *finding;
	pid_t pid;
};

/* A GArray of struct row. `filter` is any part of a row's text, in either case. */
GArray *rows_of(const json_t *overview, enum sort_key key, const char *filter, int columns);
