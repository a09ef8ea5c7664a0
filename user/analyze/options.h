/* What the user may change about the detectors. */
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

bool is_ignored(const struct detect_options *options, const struct finding *finding);
