/*
 * On a large node most processes are quiet, and reading each at every sweep would be most of the
 * daemon's cost. A quiet one is backed off: its sums are held back for a few sweeps, and none is
 * lost.
 */
#pragma once

#include "aggregate/process_state.h"
#include "resolve/resolver.h"

struct backoff {
	unsigned int sweeps_left;
	uint64_t began_at;   /* by the kernel's clock */
	GArray *counters;    /* struct raw_counter, each key once */
	GHashTable *places;  /* their indexes, plus 1, by a hash of the key */
	GHashTable *busy_ns; /* by thread, for those that have had a raw thread state meanwhile */
	/* Since the sweep before the latest. */
	uint64_t ran_ns;
	uint64_t lock_ns; /* waited for what may be locks, in waits that ended */
	bool may_be_stuck;
};

/* For how many sweeps a quiet process is left unread. 0 on a small machine. */
unsigned int backoff_length(unsigned int processes, unsigned int threads, bool has_runtime);

/* `recent` is the time since its last resolved events. */
bool may_back_off(const struct process_snapshot *recent);

struct backoff *backoff_new(unsigned int sweeps, uint64_t now);
void backoff_free(struct backoff *backoff);
void backoff_add_thread(struct backoff *backoff, const struct raw_thread_state *raw_state,
			const struct process_state *process_state);
void backoff_add_counter(struct backoff *backoff, const struct counter_key *key,
			 const union kernel_counter *value);

/* Call before each sweep. True if the last showed signs of life. */
bool backoff_must_end(struct backoff *backoff);
