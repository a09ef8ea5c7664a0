/* Copies the current thread's stack into the ring buffer. */
#pragma once

#include "core/state.h"

/* Returns 1 if it was sent, 0 if the budget or the ring had no room. */
int send_sample(struct watched_thread *thread, struct sample_request *request);
