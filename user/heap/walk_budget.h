/* The CPU time that all walks of heaps share. Any thread may call these. */
#pragma once

#include "options/probe_mode.h"

struct walk_budget;

struct walk_budget *walk_budget_new(enum probe_mode mode);
void walk_budget_free(struct walk_budget *budget);
enum probe_mode walk_budget_mode(const struct walk_budget *budget);

/* A walk has begun, or is over. Those under way share the time, so that a huge heap starves none.
 */
void walk_budget_join(struct walk_budget *budget);
void walk_budget_leave(struct walk_budget *budget);

/* The seconds that one walk may spend at `now`. A profile earns more. */
double walk_budget_share(struct walk_budget *budget, bool is_profiled, double now);

/* An overdraft is paid back before anyone gets more. */
void walk_budget_spend(struct walk_budget *budget, double seconds);
