/* A finding: what happened, who caused it, what it cost, and what to do. */
#pragma once

#include <jansson.h>

#include "analyze/resource.h"
#include "model/lock_site.h"

/* From the worst to the mildest. */
enum finding_kind {
	FINDING_DEADLOCK,
	FINDING_ORPHANED_LOCK,
	FINDING_STALLED_WORKERS,
	FINDING_STUCK_THREADS,
	FINDING_LONG_WAIT,
	FINDING_BLOCKED_EVENT_LOOP,
	FINDING_LOCK_CONTENTION,
	FINDING_GVL_CONTENTION,
	FINDING_POOL_EXHAUSTION,
	FINDING_SATURATED_WORKERS,
	FINDING_CPU_STARVATION,
	FINDING_GC_PRESSURE,
	FINDING_MEMORY_GROWTH,
	FINDING_CACHE_LINE_CONTENTION,
	FINDING_SECONDARY_SUPER_CACHE,
	FINDING_KIND_COUNT,
};

enum severity {
	SEVERITY_NONE,
	SEVERITY_WARNING,
	SEVERITY_CRITICAL,
};

const char *finding_kind_name(enum finding_kind kind);
/* FINDING_KIND_COUNT if there is none. `name` may be NULL. */
enum finding_kind finding_kind_named(const char *name);
const char *finding_kind_title(enum finding_kind kind);
enum severity finding_severity(enum finding_kind kind);
const char *severity_name(enum severity severity);

/* A thread at one stack. It points into one of its finding's processes. */
struct participant {
	struct actor actor;
	const struct stack *stack;
	double seconds; /* that it waited, or that it made others wait */
	bool ongoing;
	double age_seconds;		    /* of a waiter's ongoing wait */
	enum activity activity;		    /* of a holder that has the lock now */
	enum frame_activity frame_activity; /* of a connection's holder, or a stalled worker */
};

struct blame {
	const struct frame *frame; /* the program's own method */
	double seconds;
};

struct subject {
	const char *kind;
	const char *name;
	remote_addr address; /* 0 if it has none */
	uint64_t site;	     /* tells apart locks whose name is a common class; else 0 */
};

struct subject lock_subject(const struct lock_snapshot *lock);

/* One thread on the way from a waiter to the root. */
struct hop {
	struct actor actor;
	const struct stack *stack;
	struct subject waits_for;      /* its `kind` is NULL for nothing */
	const struct chain_step *step; /* if a chain from another thread has led here; else NULL */
};

#define MAX_HOPS 16

struct finding {
	enum finding_kind kind;
	/*
	 * Its identity in its resource's scope. It has no address and no pid in it, so it is the
	 * same in another run. Two of one snapshot may share it until findings_settle_keys.
	 */
	uint64_t key;
	struct resource_id resource; /* the root */
	GArray *resources;	     /* struct resource_id: all whose waits it accounts for */
	GPtrArray *processes;	     /* all that it hits; it holds references */
	const struct process_snapshot *process; /* the first of those */
	struct subject subject;
	char *own_name; /* the subject's, if no part of the process has it */
	char *summary;
	char *advice;
	GArray *waiters; /* struct participant, costliest first */
	GArray *holders;
	GArray *others;	  /* the working threads, where a pool's holders are unknown */
	GArray *blame;	  /* struct blame, costliest first */
	GArray *chain;	  /* struct hop, from the costliest waiter to the root */
	GPtrArray *locks; /* struct lock_snapshot: those of `process` whose waits it accounts for */
	double lost_seconds;
	const char *holder_unknown;   /* why there is no holder to show, or NULL */
	struct participant suspect;   /* then the likely one; its thread is NULL if there is none */
	GArray *other_suspects;	      /* struct participant: less likely, for the same reason */
	const char *suspect_reason;   /* static */
	const struct stack *taken_at; /* where the holder took the lock, or NULL */
	json_t *evidence;

	/* The wait that was followed into other processes, or NULL; and the step to blame there. */
	struct chain *followed;
	struct participant culprit;
	GPtrArray *other_processes; /* that it names, and does not hit; it holds references */

	/* If set, it is no finding yet but a reason to be unsure; this says what would tell. */
	const char *lacks_proof;
	bool is_presumed; /* a hang whose holder only looks as if it will never let go */
	bool is_over;	  /* it no longer goes on */

	/* The engine sets these. Times are microseconds since 1970; `closed_at` is 0 while open. */
	uint32_t id;
	int64_t opened_at;
	int64_t closed_at;
};

struct finding *finding_new(enum finding_kind kind, const GPtrArray *processes,
			    struct resource_id resource, struct subject subject);
struct finding *finding_ref(struct finding *finding);
/* Drops one reference. */
void finding_free(void *finding);

/* Of a GPtrArray of findings. */
enum severity worst_severity(const GPtrArray *findings);

bool finding_is_hang(const struct finding *finding);

/* Then its holders are the line's writers, and its waiters lose their time on a CPU. */
bool finding_is_about_line(const struct finding *finding);

/* Its `lost_seconds`, as a part of its processes' working time. */
double finding_share(const struct finding *finding);
/* Of the process that was watched longest. */
double finding_watched_seconds(const struct finding *finding);

/* `resources` is a GArray of struct resource_id. */
bool resources_include(const GArray *resources, struct resource_id id);

/* True if `finding` is only a milder view of `hang`, as a long wait is of a deadlock. */
bool finding_is_symptom(const struct finding *finding, const struct finding *hang);

/* Orders a GPtrArray of findings, worst first. */
int compare_findings(const void *a, const void *b);

/* A thread that is not listed gets a placeholder. */
struct actor find_actor(const struct process_snapshot *process, thread_id thread);

/* Adds to a GArray of struct participant. The result moves when another is added. */
struct participant *participants_add(GArray *participants, const struct process_snapshot *process,
				     thread_id thread, const struct stack *stack, double seconds);

/* The same for a GArray of struct cost, each multiplied by `scale`. */
void participants_add_costs(GArray *participants, const struct process_snapshot *process,
			    const GArray *costs, double scale);

/* Joins and sorts the participants, and sums `lost_seconds`. */
void finding_total(struct finding *finding);

/* Sets `blame` to the methods of `culprits`, a GArray of struct cost, each multiplied by `scale`.
 */
void finding_blame(struct finding *finding, const GArray *culprits, double scale);

/* Adds whole sentences to the summary and to the advice. Either may be NULL. */
void finding_add_sentences(struct finding *finding, const char *summary, const char *advice);

unsigned int count_threads(const GArray *participants);

/* NULL unless it is a sum of tasks. */
json_t *count_json(const struct thread_snapshot *thread);
/* Null for a thread that has no tid. */
json_t *tid_json(const struct thread_snapshot *thread);
