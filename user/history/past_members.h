/* Which of a history's updates a report on the past is made of. */
#pragma once

#include "history/past.h"

struct members;

struct members *members_new(const struct past_query *query);
void members_free(struct members *members);

/*
 * Leaves in `interval` only the updates of the query's targets. It notes their long blocks, but for
 * those that began after the stretch.
 */
void keep_members(struct members *members, struct interval *interval);

/* Then this leaves only those that count now, and remembers the rest. */
void keep_countable(struct members *members, struct interval *interval, bool is_within);

/* False while no target is known to live. */
bool has_members(const struct members *members);

/* After a gap, in which any may have ended. */
void forget_pids(struct members *members, bool is_before_stretch);

/* Adds to `interval` those that have had no update that counts, and returns how many. */
unsigned int add_quiet_members(struct members *members, struct interval *interval, double seconds);

/* After the stretch: true until each target has had another update. */
bool awaits_members(const struct members *members);

/* Adds to `limits` the blocks that were over by the end of `found`, and so are not in it. */
void add_ended_blocks(const struct members *members, struct snapshot *limits,
		      const struct snapshot *found);
