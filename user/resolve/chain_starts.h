/* Picks the waits of a sweep that are worth following into other processes. */
#pragma once

#include "resolve/survey.h"

struct chain_starts;

struct chain_starts *chain_starts_new(void);
void chain_starts_free(struct chain_starts *starts);

/* Call last in a survey. */
void pick_chain_starts(struct chain_starts *starts, const struct survey *survey);

/* A GArray of struct chain_start: those picked since the last call. NULL if none was. */
GArray *take_chain_starts(struct chain_starts *starts);
