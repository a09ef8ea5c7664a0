/* Signs that a process is hung, although each of its threads looks idle or busy by itself. */
#pragma once

#include "resolve/survey.h"

/* It starts as zeros. Each time is 0 unless its condition has held at every sweep since. */
struct idle_hangs {
	uint64_t quiet_since;
	uint64_t polling_since;
	uint64_t counted_at; /* when the next two were */
	uint64_t running_ns;
	uint64_t blocks;
	bool serves; /* it has had a listener, or a connection from one */
};

/* Adds to the facts' `lasting_waits`, so call it after list_lasting_waits. */
void list_idle_hangs(struct idle_hangs *hangs, const struct survey *survey);
