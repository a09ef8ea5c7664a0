/* Gives findings their ids, and remembers when each opened and closed. */
#pragma once

#include "analyze/finding.h"

struct lifetimes;

/* With a random `seed`, two runs do not give one id to different findings. */
struct lifetimes *lifetimes_new(uint32_t seed);
void lifetimes_free(struct lifetimes *lifetimes);

/* Stamps `findings`, those of the snapshot taken `now` (microseconds since 1970). */
void lifetimes_update(struct lifetimes *lifetimes, GPtrArray *findings, int64_t now);
