#pragma once

#include "core/state.h"

/*
 * For the current thread: a number that changes as it serves its first ready descriptor, or as
 * another becomes the first. 0 if none is ready. Global, so that the verifier walks it once.
 */
__u64 ready_mark(struct watched_thread *thread);
