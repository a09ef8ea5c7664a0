/*
 * On a large node most processes are quiet, and reading each at every sweep would be most of the
 * daemon's cost. A quiet one is backed off: its sums are held back for a few sweeps, and none is
 * lost. Most sweeps do not even list its threads, unless the kernel has news of it.
 */
#pragma once

#include "aggregate/process_state.h"
#include "control.h"
#include "resolve/resolver.h"

/* What can go wrong in a process without the kernel's telling. */
enum blindness {
	BLIND_TO_NOTHING,
	BLIND_TO_RUNTIME, /* such as its heap's growth */
	BLIND_TO_LOCKS,	  /* its tasks wait without their threads */
};

struct backoff {
	unsigned int sweeps_left;
	enum blindness blindness;
	uint64_t began_at;	/* by the kernel's clock */
	GArray *counters;	/* struct raw_counter, each key once */
	GHashTable *places;	/* their indexes, plus 1, by a hash of the key */
	GHashTable *idle_locks; /* on which an idle pool's followers wait; or NULL */
	/* Since the sweep before the latest. */
	uint64_t lock_ns; /* waited for what may be locks, in waits that ended */
	bool may_be_stuck;
	bool has_young_lock_wait;
};

/* For how many sweeps a quiet process is left unread. 0 on a small machine. */
unsigned int backoff_length(unsigned int processes, unsigned int threads, enum blindness blindness);

/* `recent` is the time since its last resolved events. */
struct backoff *backoff_new(unsigned int sweeps, enum blindness blindness, uint64_t now,
			    const struct process_snapshot *recent);
void backoff_free(struct backoff *backoff);
void backoff_add_thread(struct backoff *backoff, const struct raw_thread_state *raw_state);
void backoff_add_counter(struct backoff *backoff, const struct counter_key *key,
			 const union kernel_counter *value);

enum backoff_step {
	STEP_NOTHING,
	STEP_LIST_FIRST_THREAD,
	STEP_LIST_THREADS,
	STEP_READ,	 /* it has run out */
	STEP_READ_EARLY, /* the process has shown signs of life */
};

/* What the next sweep does with it. Call once before each. */
enum backoff_step backoff_step(struct backoff *backoff, const struct quiet_process *news);
