/* A profile in the making: the sum of the intervals from one sweep to another, and its findings. */
#pragma once

#include "aggregate/interval.h"
#include "aggregate/timeline.h"
#include "analyze/verdict.h"
#include "process/selector.h"
#include "recording/recorder.h"
#include "recording/replay.h"

struct profile;

struct profile_scope {
	/* With no target, all that the engine watches. Descendants are included. */
	const GArray *pids; /* pid_t */
	const char *cgroup;
	const char *pod; /* NAMESPACE/NAME */
	const struct detect_options *detect;
	struct timeline *timeline; /* to fill, or NULL, like the next */
	struct recorder *recorder;
	struct selector *selector; /* a further kind of target, or NULL */
};

/*
 * Sums from the end of `start`, or from the engine's own start if that is NULL.
 * What `scope` points to must outlive it.
 */
struct profile *profile_new(struct profile_scope scope, const struct interval *start);
void profile_free(struct profile *profile);

/* All of a recording's intervals, or NULL if it has none. Here a pid counts whenever it appears. */
struct profile *profile_from_replay(struct profile_scope scope, struct replay *replay);

/* Adds to the limits, from the next interval on. A blind spot could hide a finding. */
void profile_add_limits(struct profile *profile, const GPtrArray *sentences, bool are_blind_spots);

void profile_add(struct profile *profile, const struct interval *interval);

/* The same, but the results stay as they are until the next profile_add. It costs far less. */
void profile_sum(struct profile *profile, const struct interval *interval);

/* By the names that a report has for it. */
bool is_selected(struct selector *selector, const struct process_snapshot *process);

unsigned int profile_live_processes(const struct profile *profile);

/* The results so far. Each lasts until the next interval, or longer with a reference. */
struct snapshot *profile_snapshot(const struct profile *profile);
GPtrArray *profile_findings(const struct profile *profile);

struct verdicts *profile_judge(const struct profile *profile);
