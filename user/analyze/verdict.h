/* Whether a run that has no finding could have missed one. Pure functions of a snapshot. */
#pragma once

#include "analyze/detect.h"

/* From the best to the worst. */
enum verdict {
	VERDICT_HEALTHY,
	VERDICT_UNSURE,
	VERDICT_TROUBLE,
};

const char *verdict_name(enum verdict verdict);

struct judgement {
	enum verdict verdict;
	GPtrArray *reasons; /* sentences, each with what to do; empty unless it is unsure */
};

struct verdicts {
	struct judgement whole;
	GArray *of_processes; /* struct judgement, in the snapshot's order */
	/* Sentences on stalls that lack proof, where a finding has displaced the reasons. */
	GPtrArray *suspicions;
	GPtrArray *cpu_bound; /* a sentence for each job that fills its CPUs by itself */
};

/* `findings` are those that are reported. */
struct verdicts *judge(const struct snapshot *snapshot, const GPtrArray *findings,
		       const struct detect_options *options);
void verdicts_free(struct verdicts *verdicts);

#define auto_verdicts __attribute__((cleanup(verdicts_release)))

static inline void verdicts_release(struct verdicts **verdicts)
{
	verdicts_free(*verdicts);
}
