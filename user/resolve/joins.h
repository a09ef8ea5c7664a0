/* Finds the threads that wait for each other's end. */
#pragma once

#include "resolve/survey.h"

/* Adds them to the lasting waits, which must have been listed. */
void list_join_cycles(const struct survey *survey);
