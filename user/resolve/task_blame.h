/* Blames the waiting that a task poll finds on the holders that it finds. */
#pragma once

#include "resolve/task_records.h"

/* At each poll, which stands for `ns`. It sets each waiter's holder too. */
void blame_holders(struct task_poll *poll, uint64_t ns);

/* At each sweep, with its struct raw_thread_state. */
void study_carriers(struct task_poll *poll, const GArray *raw_states);
