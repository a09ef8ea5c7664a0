/* Decides who has each lock that has waiters, from what the goroutines' stacks show. */
#pragma once

#include "runtime/go/locks.h"

/* After a census that has read goroutines. Without `ends_search`, the next goes on with that. */
void go_gather_candidates(struct go_locks *locks, const struct go_census *census, bool ends_search);

/* A running goroutine's stack can be seen only in a sample of its thread. */
void go_study_running(struct go_locks *locks, struct go_reader *reader, struct go_census *census,
		      const struct go_stack *stack, const struct thread_view *thread);

/* Sets each lock's `found`, and lists the tasks that those name. */
void go_list_holders(struct go_locks *locks, const struct go_census *census,
		     struct listing *listing);
