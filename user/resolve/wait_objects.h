/* Names what a blocked thread waits on: a file, a pipe, a peer, a child, a queue or a device. */
#pragma once

#include "model/wait_object.h"
#include "resolve/process_image.h"

/*
 * NULL if the kernel and the frames say no more than the thread's activity does. A task has no
 * `raw_state`. It is dear, so it is found once for each wait, and lasts until the next sweep.
 */
struct wait_object *wait_object_of(struct process_image *image, const struct thread_state *state,
				   const struct raw_thread_state *raw_state);

/* Call at each sweep, once it has all its thread states. */
void forget_ended_objects(struct process_image *image);

/* By its frames: a runtime may have another thread reap a child, or run an event loop for one. */
bool awaits_process(const struct thread_state *state);
