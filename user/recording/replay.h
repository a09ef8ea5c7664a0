/* Turns a recording back into the intervals that it was made of. */
#pragma once

#include <stdio.h>

#include "aggregate/interval.h"
#include "analyze/detect.h"

struct replay;

/* What the run was started with. */
struct replay_start {
	struct detect_options detect;
	uint32_t finding_id_seed;
};

/*
 * Reads up to the first interval. `name` is for errors. With `keeps_events` its intervals can be
 * recorded again. Nothing that is made of the intervals may outlive it.
 */
struct replay *replay_open(FILE *file, const char *name, bool keeps_events, GError **error);
void replay_free(struct replay *replay);

/*
 * Goes on with a later file of a daemon's history, whose processes continue those read so far, even
 * across a restart. Its first interval is again before the start.
 */
bool replay_continue(struct replay *replay, FILE *file, const char *name, GError **error);

const struct replay_start *replay_start(const struct replay *replay);

/* NULL after the last one that is whole. `is_before_start` for one that only sets the scene. */
struct interval *replay_next(struct replay *replay, bool *is_before_start);

/* The end of the next interval, in microseconds since 1970. 0 if that cannot be told yet. */
int64_t replay_next_time(struct replay *replay);

/* After the last interval: "is cut off" or the like, or NULL if the whole run was there. */
const char *replay_shortfall(const struct replay *replay);
