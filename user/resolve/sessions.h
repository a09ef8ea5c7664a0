/* The database connections that threads keep while they wait for something else. */
#pragma once

#include "resolve/survey.h"

/* What has been found for each thread's present wait. Zero it at first. */
struct known_sessions {
	GHashTable *by_thread;
};

void known_sessions_clear(struct known_sessions *known);

/* Call once the lasting waits are listed. */
void list_sessions(struct known_sessions *known, const struct survey *survey);
