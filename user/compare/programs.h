/* Which programs of two runs are the same, whatever their pids. */
#pragma once

#include "compare/difference.h"

struct program {
	const char *name;
	GHashTable *functions;	    /* the hashes of those that were seen, but for the runtime's */
	double watched_seconds;	    /* of all its processes together */
	bool is_lasting;	    /* one of its processes was there for most of the run */
	const struct program *twin; /* in the other run, or NULL */
};

struct programs {
	GPtrArray *of[SIDE_COUNT]; /* struct program */
	bool are_related;	   /* some are in both runs, and ran some of the same code */
};

void programs_init(struct programs *programs, const struct compared_run runs[SIDE_COUNT]);
void programs_clear(struct programs *programs);

/* A program that was renamed has its later name in both runs. */
const char *program_name(const struct programs *programs, enum side side,
			 const struct process_snapshot *process);

/* The time over which the waiting of `process` is spread: that for which its program was there. */
double program_seconds(const struct programs *programs, enum side side,
		       const struct process_snapshot *process, double run_seconds);
