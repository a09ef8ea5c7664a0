/* A recording that a command reads, and the profile that is made of it. */
#pragma once

#include "cli/output_options.h"
#include "engine/profile.h"

struct recorded_run {
	const char *name; /* for messages */
	FILE *file;
	struct replay *replay;
	struct profile *profile;
};

/* Opens `path`, or standard input for NULL, unless it is among `outputs`. `run` must be zeroed. */
bool recorded_run_open(struct recorded_run *run, const char *path,
		       const struct output_options *outputs, GError **error);
void recorded_run_clear(struct recorded_run *run);

/* Reads up to the first interval. With `keeps_events` it can be recorded again. */
bool recorded_run_start(struct recorded_run *run, bool keeps_events, GError **error);

/* The run's own options, but for those that are `given`. It borrows from both. */
struct detect_options recorded_run_options(const struct recorded_run *run,
					   const struct detect_options *given);

/* Reads the rest, and sets `profile`. */
bool recorded_run_replay(struct recorded_run *run, struct profile_scope scope, GError **error);
