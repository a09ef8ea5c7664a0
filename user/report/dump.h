/* Every thread at one moment: its stack, what it waits for, since when, and who has that. */
#pragma once

#include "report/report.h"

/* The snapshot must be of a dump. Of the findings, only the hangs are shown. */
void write_text_dump(const struct report *report, GString *out);
void write_json_dump(const struct report *report, GString *out);

/* The rest is for those two. */

struct dumped_thread {
	const struct thread_snapshot *thread;
	const struct thread_activity *activity;
	const struct stack *stack;
	const struct lock_snapshot *lock; /* that it waits for, or NULL */
	GPtrArray *holders;		  /* struct thread_snapshot */
	const char *holder_unknown;	  /* why there are none, or NULL */
};

/* A GArray of them: the longest waits first, then those that run, and the idle last. */
GArray *dump_threads(const struct process_snapshot *process);

bool is_running(const struct dumped_thread *dumped);

/* Completes "the thread is …". */
char *describe_dumped(const struct dumped_thread *dumped);
