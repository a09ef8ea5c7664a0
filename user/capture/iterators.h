/* Runs the sweep's program over all the machine's threads, or over those of a few processes. */
#pragma once

#include "base/base.h"
#include "control.h"

struct listed_process {
	pid_t pid;
	bool is_first_thread_only; /* which is enough for a look at its sockets */
};

struct iterators {
	int program, link;
	struct control *control;
	GByteArray *raw_states; /* of the latest sweep; kept, since fresh pages are dear */
	int next;		/* for the next sweep of all, or -1 */
	bool is_whole_only;	/* as before Linux 6.1 */
};

/* The descriptors and `control` must outlive it. */
struct iterators iterators_start(int program, int link, struct control *control);
void iterators_end(struct iterators *iterators);

/* Takes the descriptor that the next sweep needs. Returns false for as long as there is none. */
bool iterators_prepare(struct iterators *iterators);

/*
 * Fills `raw_states`. `processes` is a GArray of struct listed_process, or NULL for all, and others
 * may be listed all the same. Sets errno if it fails.
 */
bool iterators_run(struct iterators *iterators, const GArray *processes);
