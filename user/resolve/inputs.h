/* Tells a thread that reads its next job from one that reads a reply. */
#pragma once

#include "events.h"
#include "process/sockets.h"

#define REMEMBERED_SOURCES 8

/* The pipes, and their like, that were lately being read. Zero it at first. */
struct seen_sources {
	struct seen_source {
		guint name;
		uint32_t reader;
		bool has_other_readers;
		/* Of a TCP connection. */
		uint64_t asked;	      /* as the latest sweep found it */
		uint32_t first_since; /* the reader that was found as that changed */
		bool has_next_reader; /* another has been seen since */
	} slots[REMEMBERED_SOURCES];
};

enum read_purpose {
	READ_REPLY, /* or it is no read at all */
	READ_JOB,
	READ_LIKELY_JOB, /* from the process itself, which has other ways to ask for a reply */
	READ_UNKNOWN,	 /* an idle pool and a hang would both look like this */
	READ_UNKNOWN_IN_TURNS, /* and so would a busy pool and a slow peer */
	READ_UNASKED, /* a connection that pushes jobs, or one whose greeting or reply is late */
};

/* For a thread that is blocked in I/O or, if its `blocks` is 0, that was when it was sampled. */
enum read_purpose purpose_of_read(const struct process *process, struct sockets *sockets,
				  struct seen_sources *seen, const struct raw_thread_state *thread);

/* True if the process has both ends of the pipe, or the pair, that it has at `descriptor`. */
bool has_other_end(const struct process *process, int descriptor, const char *name);
