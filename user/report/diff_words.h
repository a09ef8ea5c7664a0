/* What the text and the HTML form of a comparison both say. */
#pragma once

#include "compare/comparison.h"

/* The answer, in one sentence with no full stop. */
char *describe_trend(const struct comparison *comparison);

/* "before.waitwho: convoy, pid 7, 9 threads, watched for 10 s". */
char *describe_compared_run(const struct compared_run *run);

/* "Lock contention: index_lock, in convoy". */
char *describe_difference(const struct difference *difference, enum topic topic);

/* What a finding cost in each run, as a sentence. */
char *describe_finding_change(const struct difference *finding);

/* The heading of the resources or of the methods. */
const char *topic_title(enum topic topic);
