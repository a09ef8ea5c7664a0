/* One finding, resource or method, as each of two runs had it. */
#pragma once

#include "analyze/verdict.h"

enum side {
	BEFORE,
	AFTER,
	SIDE_COUNT,
};

struct compared_run {
	const char *name; /* of its file, in UTF-8 */
	const struct snapshot *snapshot;
	const GPtrArray *findings;
	const struct verdicts *verdicts;
	const char *shortfall; /* "is cut off" or the like; NULL if the whole run is there */
};

enum change {
	CHANGE_NEW,
	CHANGE_WORSE,
	CHANGE_GONE,
	CHANGE_BETTER,
	CHANGE_SAME,
};

const char *change_name(enum change change);

static inline bool is_regression(enum change change)
{
	return change == CHANGE_NEW || change == CHANGE_WORSE;
}

enum topic {
	TOPIC_FINDINGS,
	TOPIC_RESOURCES,
	TOPIC_METHODS,
	TOPIC_COUNT,
};

struct measure {
	const char *name;    /* as this run has it; NULL if it does not */
	double rate;	     /* seconds lost in each second: the mean number of waiting threads */
	double span_seconds; /* over which that is taken */
	double longest_seconds;	       /* of the waits for a lock */
	double bytes_per_second;       /* by which memory grew */
	const struct finding *finding; /* the worst that it is, or is a part of; or NULL */
	const struct frame *code;      /* the method that is most to blame, or NULL */
};

struct difference {
	const char *program;
	const char *type; /* the kind of its subject */
	uint64_t group;	  /* equal for those that differ only by name */
	struct measure in[SIDE_COUNT];
	const struct difference *resource; /* of a finding that a threshold on one raises */
	bool follows_machine;		   /* it depends on what else the machine runs */
	bool is_duplicate;		   /* another, by its later name, stands for both */
	enum change change;
};

/* As the later run has it, if that does. */
static inline const struct measure *latest_measure(const struct difference *difference)
{
	return &difference->in[difference->in[AFTER].name ? AFTER : BEFORE];
}

/* Each sets `change`. See docs/reference/diff.md. */
void judge_finding_change(struct difference *finding);
void judge_waiting_change(struct difference *waiting, enum topic topic);
