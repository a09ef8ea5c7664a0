/* Reads single threads of a process that need not be watched. One thread at a time uses it. */
#pragma once

#include "resolve/chain_start.h"
#include "resolve/resolver.h"

struct thread_reader;

struct thread_reader *thread_reader_new(pid_t pid, struct binary_cache *binaries,
					struct node *node);
void thread_reader_free(struct thread_reader *reader);

/* Takes the process's threads as they are now, as a GArray of struct raw_thread_state. */
void thread_reader_update(struct thread_reader *reader, const GArray *threads);

struct thread_look {
	char *name;
	struct thread_activity activity;
	bool is_stopped;
	struct awaited awaited;
	char *lock_name; /* of what it waits for, if that is a lock in its memory */
	pid_t joined;	 /* the thread whose end the lock's holder waits for; or 0 */
};

void thread_look_free(void *look);

/* These two take one of those threads. */
struct thread_look *thread_reader_look(struct thread_reader *reader,
				       const struct raw_thread_state *thread);
/* As ask_descriptors. */
GArray *thread_reader_descriptors(struct thread_reader *reader,
				  const struct raw_thread_state *thread);
