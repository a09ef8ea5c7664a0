#pragma once

#include "core/state.h"

/* For a tick that interrupted the current thread's own code. */
int search_lines(struct watched_thread *thread, __u64 now, __u64 tick_ns);

/* For a watchpoint's hit in the current thread, which may be NULL. */
int note_write(struct watched_thread *thread, __u64 address);
