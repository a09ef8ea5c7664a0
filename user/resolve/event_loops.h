/* Finds the event loops that stay away from their polls, for how long, and in what. */
#pragma once

#include "resolve/survey.h"

struct event_loops;

struct event_loops *event_loops_new(void);
void event_loops_free(struct event_loops *loops);

/* Completes the absences that samples have begun, and sets the process's `event_loops`. */
void survey_event_loops(struct event_loops *loops, const struct survey *survey);

/* The epoll set of a first thread that is too busy ever to block in it, or -1. */
int event_loops_hint(const struct event_loops *loops);
