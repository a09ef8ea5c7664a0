/* A detector knows one kind of trouble: when a resource has it, and how to word its finding. */
#pragma once

#include "analyze/evidence.h"
#include "analyze/phrases.h"
#include "analyze/thresholds.h"
#include "base/words.h"

#define KIND_BIT(kind) (1U << (kind))

struct detector {
	enum finding_kind kind;
	unsigned int resources; /* the KIND_BIT of each kind that it looks at */
	/* Whether the resource has this trouble, if nothing further on explains it. May be NULL. */
	bool (*applies[VIEW_COUNT])(const struct graph *graph, const struct resource *resource);
	struct finding *(*report)(const struct graph *graph, const struct resource *root);
};

extern const struct detector cache_line_detector, collection_detector, cpu_starvation_detector,
	deadlock_detector, gvl_contention_detector, lock_contention_detector, long_wait_detector,
	memory_growth_detector, orphaned_lock_detector, pause_detector, pool_exhaustion_detector,
	stalled_workers_detector, type_cache_detector;

/* Points out the stuck waiters of a finished finding that are inside a database transaction. */
void note_transactions(struct finding *finding);

/* In java.c. */
bool is_java_lock(const struct process_snapshot *process, const struct lock_snapshot *lock);
/* For the cycle through `start`; NULL if the usual advice fits. */
const char *java_deadlock_fix(const struct finding *finding, const struct open_wait *start);
/* Adds to a finding about Java's locks what only Java has: pinned carriers, initialisers. */
void note_java(struct finding *finding);
