/* A detector knows one kind of trouble: when a resource has it, and how to word its finding. */
#pragma once

#include "analyze/evidence.h"
#include "analyze/phrases.h"
#include "analyze/thresholds.h"
#include "base/words.h"

/* For a detector whose resources have been judged already, and say which trouble they have. */
#define ITS_OWN_TROUBLE NO_TROUBLE

struct detector {
	enum finding_kind kind;
	unsigned int resources; /* the KIND_BIT of each kind that it looks at */
	/* Whether the resource has this trouble, if nothing further on explains it. May be NULL. */
	bool (*applies[GRAPH_VIEW_COUNT])(const struct graph *graph,
					  const struct resource *resource);
	struct finding *(*report)(const struct graph *graph, const struct resource *root);
};

/* Those that any program has. A runtime adds its own: see advice.h. */
extern const struct detector blocker_detector, cache_line_detector, cpu_starvation_detector,
	deadlock_detector, gvl_contention_detector, lock_contention_detector, long_wait_detector,
	orphaned_lock_detector, pool_exhaustion_detector, saturated_server_detector,
	stalled_server_detector, stalled_workers_detector;
