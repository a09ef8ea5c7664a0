/* Folds the threads that share a stack into one group. */
#pragma once

#include "analyze/finding.h"

struct fold {
	const struct stack *stack;
	const char *noun;   /* for one of them */
	GPtrArray *threads; /* struct thread_snapshot, costliest first */
	double seconds;
	enum activity activity;
	enum frame_activity frame_activity;
};

/*
 * Folds a GArray of struct participant, costliest first, into one of struct fold. With
 * `by_method`, stacks in one of the program's methods fold together, and the costliest stands
 * for them: a busy method is caught at many lines.
 */
GArray *fold_participants(const GArray *participants, bool by_method);

/* `"a" (tid 7)`, `"a" and "b"`, `3 threads named "a"`, or `"a", "b" and 12 more`. */
char *fold_names(const struct fold *fold);

/* `"a" waits for the mutex x, held by "b", which…`. NULL if the holders already show all of it. */
char *describe_chain(const struct finding *finding);
/* Of its threads, with all those in each sum of tasks. */
unsigned int fold_count(const struct fold *fold);
