/* What the two findings about cache lines share. */
#pragma once

#include "analyze/graph.h"

/* NULL if none has a name. */
const struct line_field *line_main_field(const struct line_snapshot *line);
bool is_costly_line(const struct process_snapshot *process, const struct line_snapshot *line);
/* A finding with the line's writers, its stalled threads and its evidence, but no words. */
struct finding *report_line(const struct resource *root, struct subject subject);
/* "2 threads spent 8.7 s (72% of the CPU time)". */
char *describe_stalls(const struct finding *finding, const struct line_snapshot *line);
/* " \"worker\" only reads the line.", or an empty string. */
char *describe_readers(const struct finding *finding);
