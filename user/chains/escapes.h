/* What may yet end a cycle of waits, though no wait in it shows a timeout. */
#pragma once

#include "chains/reached.h"

/* An alarm that its process catches, or Ruby's Timeout. `stack` may be NULL. */
bool has_outside_timeout(struct reached_process *process, const struct stack *stack);

/* True if another of the program's threads runs, or will soon, and so may read any pipe. */
bool has_other_active_thread(struct reached_process *process, pid_t tid);
