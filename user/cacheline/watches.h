/* Decides when to look for a line's writers with watchpoints, and among which threads. */
#pragma once

#include "cacheline/run.h"

/* When a line's writers may next be looked for. */
struct watch_timer {
	unsigned int ticks; /* on the line, since the last time */
	unsigned int fruitless_watches;
	uint64_t not_before;
};

struct line_watches;

struct line_watches *line_watches_new(struct line_run *run);
void line_watches_free(struct line_watches *watches);

/* Returns the CPU seconds that the threads used since the last sweep. */
double note_usage(struct line_watches *watches, const GArray *raw_states);
/* Counts a tick on a line. True if a watch is due, which `request_watch` then requests. */
bool watch_is_due(struct line_watches *watches, struct watch_timer *timer,
		  const struct thread_identity *who);
void request_watch(struct line_watches *watches, remote_addr line, byte_mask bytes);
