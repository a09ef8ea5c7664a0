/* The pool that reads targets, so that a read which blocks never holds up the engine. */
#pragma once

#include "chains/walker.h"
#include "resolve/resolver.h"

/* A process holds at most one, so this many must be blocked at once to stop the reading. */
#define MAX_WORKERS 1024

struct job {
	struct resolver *resolver; /* the worker's alone until the job comes back */
	struct raw_events *raw;
	struct resolved_events *resolved; /* the result; NULL without a sweep */
	struct chain_walker *walker;
	void *owner;
	double touched_bytes; /* of memory that was new to waitwho */
	pid_t worker;	      /* atomic: the thread that has it; 0 while it is queued */
};

struct workers;

struct workers *workers_new(void);

/* Call only with no job out. */
void workers_free(struct workers *workers);

void workers_submit(struct workers *workers, struct job *job);

/* Frees a resolver on a worker, since even closing its files can block. */
void workers_retire(struct workers *workers, struct resolver *resolver);

/* The next finished job, or NULL. */
struct job *workers_collect(struct workers *workers);

/* Readable while there are jobs to collect. */
int workers_descriptor(const struct workers *workers);

/* True if its worker sleeps, as in a read that does not return. One that lacks a CPU does not. */
bool job_is_blocked(const struct job *job);

/* Adds threads in place of `count` that are blocked, up to MAX_WORKERS. */
void workers_replace_stuck(struct workers *workers, unsigned int count);
