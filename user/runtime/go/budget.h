/*
 * Each walk of a Go process has a bound, but those of nested walks multiply, and most need no read.
 * So each stage of the work has a time. What is found once that is spent must not be kept.
 */
#pragma once

#include "base/base.h"

/* An honest stage takes longer only while the caches are empty, and the next goes on from there. */
#define STAGE_SECONDS 0.2

struct go_budget {
	double deadline;   /* by thread_cpu_seconds */
	uint64_t check_at; /* by monotonic_ns: it cannot be spent earlier */
	bool is_spent;	   /* a cache that is full sets it too */
};

void go_budget_start(struct go_budget *budget, double seconds);
bool go_budget_is_spent(struct go_budget *budget);
