/* Tells an event loop, which serves many connections, from a worker that polls for its next job. */
#pragma once

#include "resolve/survey.h"

/* The frames in `stack` that run a well-known event loop. Two mean that a handler runs its own. */
unsigned int count_loop_frames(const struct stack *stack);

/* True if it polls several of a server's sockets or, with such a frame, any. It is dear. */
bool serves_connections(const struct survey *survey, const struct swept_thread *thread,
			bool has_loop_frame);

/* The first of the process's epoll sets that does, or -1. */
int find_serving_epoll(const struct survey *survey, bool has_loop_frame);
