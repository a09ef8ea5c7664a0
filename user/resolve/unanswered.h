/* Finds the threads that may keep a request that has been read, and has had no answer. */
#pragma once

#include "resolve/survey.h"

/* The Unix connections that every sweep since has found neglected. It starts as zeros. */
struct neglected_connections {
	unsigned int count;
	uint32_t inodes[MAX_DATED_REQUESTS];
	uint64_t since[MAX_DATED_REQUESTS];
};

/* Adds them to the lasting waits, in a profile. */
void list_unanswering_threads(struct neglected_connections *neglected, const struct survey *survey);
