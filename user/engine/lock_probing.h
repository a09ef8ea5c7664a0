/* The lock probe's budget and plan. */
#pragma once

#include "aggregate/interval.h"
#include "capture/lock_probe.h"
#include "options/probe_mode.h"

/* One budget for all processes, in the CPU time that the watches can cost at most. */
struct lock_probing {
	enum probe_mode mode;
	double duty;
	double saved_seconds;
	double busy_seconds; /* until the latest watches end */
	unsigned int turns;
};

struct lock_probe_plan {
	struct owner_request owners[MAX_PROBED_PROCESSES]; /* an image of 0 after the last */
	struct call_targets calls;
};

struct lock_probing lock_probing_for(enum probe_mode mode, bool is_continuous);

/* Earns for the interval, and pays for what it plans. */
struct lock_probe_plan plan_lock_probe(struct lock_probing *probing, const struct snapshot *recent);

void follow_lock_probe_plan(struct lock_probe *probe, const struct lock_probe_plan *plan);
