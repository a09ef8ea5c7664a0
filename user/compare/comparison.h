/* What changed between two runs. A pure function of their snapshots and findings. */
#pragma once

#include "compare/difference.h"

enum trend {
	TREND_SAME,
	TREND_BETTER,
	TREND_UNSURE,
	TREND_WORSE,
};

const char *trend_name(enum trend trend);

struct comparison {
	const struct compared_run *runs; /* one for each side */
	enum trend trend;
	enum severity worst;		/* of the findings that are new or worse */
	GPtrArray *topics[TOPIC_COUNT]; /* struct difference, regressions first, the same last */
	GPtrArray *doubts;		/* sentences: why it could have missed a change */
	GPtrArray *notes;
};

/* Each run must have some length, and must outlive the result. */
struct comparison *compare_runs(const struct compared_run runs[SIDE_COUNT]);
void comparison_free(struct comparison *comparison);

unsigned int count_findings(const struct comparison *comparison, enum change change);
