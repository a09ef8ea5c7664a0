/* Confines the calling process, so that it can parse hostile input. */
#pragma once

#include "base/base.h"

/*
 * From here on it has no capabilities, and only the descriptors from 0 to `last_descriptor`. It can
 * read and write those, and have `memory_bytes` more than now. It can open, start and signal
 * nothing, whichever user it is. The process must have one thread.
 */
bool sandbox_enter(int last_descriptor, uint64_t memory_bytes);
