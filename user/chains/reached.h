/* The processes that chains have lately led to. Each is closed soon after the last one leaves it.
 */
#pragma once

#include "capture/inspection.h"
#include "resolve/thread_reader.h"

struct reached_process {
	pid_t pid;
	pid_t inner_pid;
	pid_t parent;
	struct process *process;
	char *name;
	struct container *container;
	struct postgres postgres;
	GHashTable *notes; /* a cache for its users, made with g_direct_hash; it frees the values */

	/* The rest is for reached.c. */
	struct reached_processes *all;
	struct thread_reader *reader;
	GArray *threads;
	GHashTable *looks;
	unsigned int checked_in_round, listed_in_round;
	bool is_reader_behind;
	double used_at;
};

struct reached_processes *reached_processes_new(struct inspection *inspection,
						struct binary_cache *binaries, struct node *node);
void reached_processes_free(struct reached_processes *all);

/* Within a round, nothing is listed twice, and nothing that was returned is freed. */
void reached_processes_begin_round(struct reached_processes *all);
/* Call between rounds. Returns false once none is left. */
bool reached_processes_expire(struct reached_processes *all);

/* NULL if it has ended or cannot be read, if it is waitwho, or if there are too many. */
struct reached_process *reach(struct reached_processes *all, pid_t pid);

/* A GArray of struct raw_thread_state, as of this round. */
const GArray *reached_threads(struct reached_process *process);

/* True if the thread has been looked at, and has not run since. */
bool reached_is_still(struct reached_process *process, pid_t tid);

/* It is read again only if it has run. NULL if it has ended. It lasts until the next look. */
const struct thread_look *reached_look(struct reached_process *process, pid_t tid);

/* As ask_descriptors, for one of reached_threads. */
GArray *reached_descriptors(struct reached_process *process, const struct raw_thread_state *thread);
