/* The detectors: pure functions of a snapshot. */
#pragma once

#include "analyze/finding.h"

struct ignore_rule {
	enum finding_kind kind;
	char *subject; /* a name, an address or a glob; NULL for every subject */
};

struct detect_options {
	double long_wait_seconds;
	GArray *ignored; /* struct ignore_rule; may be NULL */
	bool is_unasked; /* the daemon's own look, and no profile */
};

/* Sets the defaults. */
void detect_options_init(struct detect_options *options);
void detect_options_clear(struct detect_options *options);

/* A GPtrArray of struct finding, worst first.  */
GPtrArray *detect(const struct snapshot *snapshot, const struct detect_options *options);
