/* What to do about a contended cache line. */
#pragma once

#include "analyze/finding.h"

/* `is_librarys`: the data is inside one of a library's objects, or an array. */
const char *advise_on_line(const struct finding *finding, enum sharing sharing, bool is_librarys);
