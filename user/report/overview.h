/* The answer to /overview, which the live page shows. */
#pragma once

#include "analyze/verdict.h"
#include "report/samples.h"

/* One process over the daemon's window. */
struct standing {
	struct workload_labels labels;
	pid_t pid;
	char *program; /* its title, script or main class; may be NULL */
	unsigned int threads;
	double watched_seconds;
	/* By kind: the time that contention cost, and so none of `io`, `idle` or `unknown`. */
	double lost_seconds[WAIT_KIND_COUNT];
	double line_seconds;
	struct judgement judgement;
};

struct overview {
	GArray *standings; /* struct standing, for the live processes */
	struct judgement whole;
};

/* The results share their arrays, which any thread may release. */
struct overview overview_of(const struct snapshot *window, const struct verdicts *verdicts);
struct overview overview_ref(const struct overview *overview);
void overview_clear(struct overview *overview);

/* `open` has struct finding, and `closed` has their lines. */
void write_overview(const struct overview *overview, const GPtrArray *open, const GPtrArray *closed,
		    GString *out);
