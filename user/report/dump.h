/* Every thread at one moment: its stack, what it waits for, since when, and who has that. */
#pragma once

#include "report/report.h"

/* The snapshot must be of a dump. Of the findings, only the hangs are shown. */
void write_text_dump(const struct report *report, GString *out);
void write_json_dump(const struct report *report, GString *out);

/* The rest is for those two. */

/* The highest is listed first. */
enum dump_rank {
	RANK_HOUSEKEEPING, /* an idle thread of the runtime's own */
	RANK_IDLE,	   /* known to wait for work */
	RANK_MAY_BE_IDLE,
	RANK_MAIN_MAY_BE_IDLE,
	RANK_RUNNING,
	RANK_WAITING,
};

struct dumped_thread {
	const struct thread_snapshot *thread;
	const struct thread_activity *activity;
	const struct stack *stack;
	const struct lock_snapshot *lock; /* that it waits for, or NULL */
	GPtrArray *holders;		  /* struct thread_snapshot */
	const char *holder_unknown;	  /* why there are none, or NULL */
	const struct chain *chain;	  /* where its wait leads outside; or NULL */
	enum dump_rank rank;
	const char *noun;
	const char *global_lock; /* its runtime's name for that */
};

/* A GArray of them: by rank, and within it the longest waits first. */
GArray *dump_threads(const struct process_snapshot *process);

bool is_running(const struct dumped_thread *dumped);

/* Completes "the thread is …", or "so many threads like it are …". */
char *describe_dumped(const struct dumped_thread *dumped, unsigned int threads);
