/* What to do about a contended cache line. */
#pragma once

#include "analyze/finding.h"

#define LOCK_LINE_ADVICE                                                                           \
	"The line is a lock's. Its threads seldom sleep, but each turn moves the line to another " \
	"CPU. Shard the lock, or do more at each turn and so take it less often."

/* Its costliest stall is in a library's function whose name has `function` in it. */
bool stalls_inside(const struct finding *finding, const char *function);
/* One thread writes the line, and others read it. */
bool has_one_writer(const struct finding *finding);

const char *advise_on_line(const struct finding *finding, enum sharing sharing);
