/* How the long waits at each place in a program have ended: how soon, and whether by timeout. */
#pragma once

#include "resolve/survey.h"

struct wait_history;

struct wait_history *wait_history_new(void);
void wait_history_free(struct wait_history *history);

/* Call first at each sweep. */
void wait_history_note_ends(struct wait_history *history, const struct survey *survey);

/* Follows the thread's wait to its end. Returns its place, or 0 if it has none. */
uint64_t wait_history_follow(struct wait_history *history, const struct survey *survey,
			     const struct swept_thread *thread);

struct place_history {
	double usual_seconds;	/* the longest wait that has lately ended there with a result */
	unsigned int timeouts;	/* since any did, if they still go on */
	double timeout_seconds; /* since the first of those began */
	bool reconnects;	/* after them, where a thread that waits for news would stay */
};

struct place_history wait_history_at(const struct wait_history *history, uint64_t place);
