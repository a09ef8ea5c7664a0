/* Tells an event loop, which serves many connections, from a worker that polls for its next job. */
#pragma once

#include "resolve/survey.h"

/* The frames in `stack` that run a well-known event loop. Two mean that a handler runs its own. */
unsigned int count_loop_frames(const struct stack *stack);

/* True if it polls several of a server's sockets or, with such a frame, any. It is dear. */
bool serves_connections(const struct survey *survey, const struct swept_thread *thread,
			bool has_loop_frame);

/* True for a thread of a scheduler that its runtime follows, such as Tokio's. */
bool is_task_worker(const struct survey *survey, const struct swept_thread *thread);

/* True if it is one, and its frames show that a task has blocked it. */
bool blocks_in_task(const struct survey *survey, const struct swept_thread *thread);

/* Of such a worker. False if all that it runs may be the program's one task. It is dear. */
bool has_other_tasks(const struct survey *survey, const struct swept_thread *thread);

/* The first of the process's epoll sets that does, or -1. */
int find_serving_epoll(const struct survey *survey, bool has_loop_frame);
