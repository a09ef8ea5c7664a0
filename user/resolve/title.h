/* The name by which people know a process: Puma and not ruby, Redis and not redis-check-rdb. */
#pragma once

#include "resolve/survey.h"

/* Sets the process's `title` and `script`, if it has them. Neither is ever a command's argument. */
void note_title(const struct survey *survey);
