/* Finds the event loops that stay away from their polls, for how long, and in what. */
#pragma once

#include "resolve/survey.h"

struct event_loops;

struct event_loops *event_loops_new(void);
void event_loops_free(struct event_loops *loops);

/* Completes the absences that samples have begun, and sets the process's `event_loops`. */
void survey_event_loops(struct event_loops *loops, const struct survey *survey);

/* True if the latest sweep found the epoll set of a first thread that has not blocked in it. */
bool event_loops_hint(const struct event_loops *loops, struct loop_hint *hint);
