/* What the text and the HTML report both say of a run as a whole. */
#pragma once

#include "analyze/verdict.h"

/* "Puma (ruby 3.3.6), pid 4242". */
char *describe_process(const struct process_snapshot *process);

/* The same, and ", 17 threads, watched for 10 s". */
char *describe_run(const struct snapshot *snapshot);

/* Its end: "2026-03-01 03:12:45 UTC on web-3". */
char *describe_moment(const struct snapshot *snapshot);

/* " (7 in container web of pod shop/web-0)", or an empty string. */
char *describe_container(const struct process_facts *facts);

/* What leads a report that has no finding. */
const char *describe_verdict(enum verdict verdict);

/* A shell's short-lived children would crowd out the notes that matter. */
bool is_passer_by(const struct snapshot *snapshot, const struct process_snapshot *process);

/* Then the limit needs no note. */
bool is_among_reasons(const struct judgement *judgement, const char *limit);
