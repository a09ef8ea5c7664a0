/* What the BPF programs need of the machine. Each check is quick, and attaches nothing. */
#pragma once

#include "base/base.h"

struct requirement {
	const char *title;
	bool (*check)(GError **error);
	bool ends_checks; /* if it fails, since the others would mislead, or be fatal */
};

/* The requirements, most basic first. The list ends with a NULL title. */
const struct requirement *capture_requirements(void);

/* Stops at the first that is not met. */
bool check_requirements(GError **error);

/* What to do if the tick cannot start, in sentences. */
const char *tick_fix(void);

/* True if `release`, as uname gives it, is that of a supported kernel. */
bool kernel_is_supported(const char *release);
/* Of the running one. */
bool kernel_is_at_least(int major, int minor);

bool has_capability(int capability);
