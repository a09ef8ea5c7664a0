/* One step of a chain: from what a thread waits on to whoever can end that wait. */
#pragma once

#include "chains/other_ends.h"
#include "chains/reached.h"

/* What following a link may use. */
struct link_tools {
	struct inspection *inspection;
	struct reached_processes *processes;
	struct file_search *files;
};

struct link {
	char *name;   /* of what is awaited */
	uint64_t key; /* tells a lock from others of that name */
	bool has_timeout;
	bool is_never_read;
	bool ends_with_transaction;

	struct reached_process *process; /* where it leads; or NULL */
	pid_t tid;			 /* if the link itself gives the thread */
	int descriptor;			 /* that `process` has at its end; or -1 */
	GArray *others;			 /* pid_t: those that it leads to as well */
	bool is_suspect;
	bool is_unaccepted;

	/* With no `process`, at most one of these says why. */
	const char *stranger; /* who it is, as far as is known */
	const char *problem;  /* a sentence */
	bool has_exited;
};

void link_clear(struct link *link);
#define auto_link __attribute__((cleanup(link_clear)))

struct link follow_link(const struct link_tools *tools, struct reached_process *from, pid_t tid,
			const struct awaited *awaited);

/* In shared_memory.c. */
void follow_shared_mutex(const struct link_tools *tools, struct reached_process *from,
			 const struct awaited *awaited, struct link *link);
void follow_semaphore(const struct link_tools *tools, struct reached_process *from,
		      const struct awaited *awaited, struct link *link);
