/* The threads and tasks of one sweep, for the checks that compare them with each other. */
#pragma once

#include "resolve/sweep.h"

/* In a profile, what goes on for this long may be a hang. */
static const double LASTING_WAIT_SECONDS = 0.8;

/* A thread's state at this sweep, and its raw state unless it is a task. */
struct swept_thread {
	struct thread_state *state;
	const struct raw_thread_state *raw_state;
};

struct survey {
	struct process_image *image;
	const struct inspector *inspector;
	const struct raw_events *raw;
	GArray *threads;   /* struct swept_thread */
	GHashTable *by_id; /* the same; only for a server */
};

/* Call once the sweep has all its thread states. */
struct survey survey_begin(const struct inspector *inspector, const struct raw_events *raw);
void survey_end(struct survey *survey);

static inline bool is_first_thread(const struct survey *survey, const struct swept_thread *thread)
{
	return thread->raw_state && (pid_t)thread->raw_state->who.tid == survey->image->pid;
}

/* The process's first thread, or the one in which its runtime runs the program's `main`. */
bool is_main_thread(const struct survey *survey, const struct swept_thread *thread);

/* Reads its stack now, unless its state has one. */
void find_stack(const struct survey *survey, const struct swept_thread *thread);

struct thread_activity thread_activity_of(const struct thread_state *state);
/* Lends it the thread's object. If that is a socket, says so, and sets a new string as its peer. */
void find_peer(const struct survey *survey, const struct swept_thread *thread,
	       struct thread_activity *thread_activity);
