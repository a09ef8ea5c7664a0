/* How full each of a process's connection pools is. */
#pragma once

#include "resolve/survey.h"

/* Appends a struct pool_facts for each, and blames its holders. Call after a sweep's counters. */
void survey_pools(const struct survey *survey, struct known_pools *pools, GArray *facts);
