/* A hold on a lock between processes, or a cycle through them, with the waits behind it. */
#pragma once

#include "analyze/options.h"

struct blocked {
	const struct process_snapshot *process;
	const struct blocked_time *time;
};

/* A thread that is blocked inside a transaction. Its `session` may be NULL. */
struct suspect {
	const struct process_snapshot *process;
	const struct thread_activity *wait;
	const struct database_session *session;
};

/* It points into the processes. */
struct blocker {
	uint64_t key;
	enum finding_kind trouble; /* FINDING_KIND_COUNT for none */
	GArray *waits;		   /* struct blocked; the one whose chain is told comes first */
	GPtrArray *processes;	   /* of those */
	struct chain *chain;
	bool is_open;
	double seconds, longest_seconds;
	unsigned int timeouts;

	/* Only where a database's locks cannot be read: the last step's connection, or NULL. */
	const struct database_session *session;
	GArray *other_suspects; /* struct suspect */
};

static inline const struct blocked *first_blocked(const struct blocker *blocker)
{
	return &g_array_index(blocker->waits, struct blocked, 0);
}

/* The latest sweep of its process saw it. */
static inline bool is_ongoing(const struct blocked *blocked)
{
	return blocked->time->seen_at == blocked->process->swept_at;
}
