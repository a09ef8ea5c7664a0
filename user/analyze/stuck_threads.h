/* What the findings about stuck threads have in common, in one process or in several. */
#pragma once

#include "analyze/finding.h"

struct subject stuck_subject(const struct thread_activity *wait);
/* Equal for the waits of one subject. */
uint64_t stuck_key(const struct thread_activity *wait);

void add_stuck_thread(GArray *participants, const struct process_snapshot *process,
		      const struct thread_activity *wait);

/* Gives a finding that has been summed up its blame, its words and its evidence. */
void tell_stuck_threads(struct finding *finding, const GArray *waits);
