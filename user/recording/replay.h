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

const struct replay_start *replay_start(const struct replay *replay);

/* NULL after the last one that is whole. `is_before_start` for one that only sets the scene. */
struct interval *replay_next(struct replay *replay, bool *is_before_start);

/* After the last interval: "is cut off" or the like, or NULL if the whole run was there. */
const char *replay_shortfall(const struct replay *replay);
