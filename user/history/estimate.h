/* A quiet process's share of a stretch in which it has no sums of its own. */
#pragma once

#include "aggregate/interval.h"

/* Adds to `interval` an update like `nearest`, but of `seconds`. It changes that one's events. */
void add_estimate(struct interval *interval, const struct update *nearest, double seconds);
