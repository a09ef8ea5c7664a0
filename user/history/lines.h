/* The files of a history that have one JSON object on each line. */
#pragma once

#include <jansson.h>

#include "history/store.h"

/* Consumes `object`, and gives it a `version`. */
void append_line(struct store *store, enum file_kind kind, json_t *object, int64_t now);

/* Visits the lines of the files that store_read gives, but for damaged ones and newer versions. */
void read_lines(struct store *store, enum file_kind kind, int64_t from, int64_t until,
		void (*visit)(void *context, const json_t *object), void *context);
