/* The answer to /overview, which the live page and `waitwho top` show. */
#pragma once

#include "analyze/verdict.h"
#include "report/samples.h"

/* The time that contention cost. */
struct lost_time {
	double seconds[WAIT_KIND_COUNT]; /* none of it is `io`, `idle` or `unknown` */
	double line_seconds;
};

void lost_time_add(struct lost_time *lost, const struct process_snapshot *process);
json_t *lost_time_json(const struct lost_time *lost);

/* A lock, a pool or a global lock that threads have waited for. */
struct waited_resource {
	enum wait_kind kind;
	char *name;
	double seconds;
	unsigned int waiting; /* now */
	char *holder;	      /* who has it now, else who cost most; may be NULL, like the next */
	char *function;
};

/* One process over the daemon's window. */
struct standing {
	struct workload_labels labels;
	pid_t pid;
	char *program; /* its title, script or main class; may be NULL */
	unsigned int threads;
	double watched_seconds;
	struct lost_time lost;
	GArray *resources; /* struct waited_resource, the costliest few; NULL for none */
	struct judgement judgement;
};

struct overview {
	GArray *standings; /* struct standing, for the live processes */
	struct judgement whole;
	/* In microseconds since 1970; 0 before the first sweep. The caller sets them. */
	int64_t time, history_starts_at;
};

/* The results share their arrays, which any thread may release. */
struct overview overview_of(const struct snapshot *window, const struct verdicts *verdicts);
struct overview overview_ref(const struct overview *overview);
void overview_clear(struct overview *overview);

/* `open` has struct finding, and `lines` has the others. */
void write_overview(const struct overview *overview, const GPtrArray *open, const GPtrArray *lines,
		    GString *out);
