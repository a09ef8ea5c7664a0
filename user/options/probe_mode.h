#pragma once

#include "base/base.h"

/* When an on-demand probe may be armed. */
enum probe_mode {
	PROBE_AUTO,   /* where the kernel counters show a reason */
	PROBE_ALWAYS, /* wherever it can be, for as long as the budget lasts */
	PROBE_NEVER,
};
