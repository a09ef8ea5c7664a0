/* Tells a thread that reads its next job from one that reads a reply, by what it reads from. */
#pragma once

#include "events.h"
#include "process/sockets.h"

#define REMEMBERED_PIPES 8

/* The pipes from other processes that were lately being read. Zero it at first. */
struct seen_pipes {
	struct seen_pipe {
		guint name;
		uint32_t reader;
		bool has_other_readers;
	} slots[REMEMBERED_PIPES];
};

/* For a thread that is blocked in I/O. */
bool reads_input(const struct process *process, struct sockets *sockets, struct seen_pipes *seen,
		 const struct raw_thread_state *thread);

/* True if the process has both ends of the pipe, or the pair, that it has at `descriptor`. */
bool has_other_end(const struct process *process, int descriptor, const char *name);
