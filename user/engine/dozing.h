/*
 * On a large node most processes are quiet, and reading each at every sweep would be most of the
 * daemon's cost. A quiet one dozes: its sums are held back for a few sweeps, and none is lost.
 */
#pragma once

#include "aggregate/ledger.h"
#include "reader/reader.h"

struct doze {
	unsigned int sweeps_left;
	uint64_t began_at;   /* by the kernel's clock */
	GArray *tallies;     /* struct raw_tally, each key once */
	GHashTable *places;  /* their indexes, plus 1, by a hash of the key */
	GHashTable *busy_ns; /* by thread, for those that have had a row meanwhile */
	/* Since the sweep before the latest. */
	uint64_t ran_ns;
	uint64_t lock_ns; /* waited for what may be locks, in waits that ended */
	bool may_be_stuck;
};

/* For how many sweeps a quiet process is left unread. 0 on a small machine. */
unsigned int doze_length(unsigned int processes, unsigned int threads, bool has_runtime);

/* `recent` is the time since its last reading. */
bool may_doze(const struct process_snapshot *recent);

struct doze *doze_new(unsigned int sweeps, uint64_t now);
void doze_free(struct doze *doze);
void doze_add_row(struct doze *doze, const struct thread_row *row, const struct ledger *ledger);
void doze_add_tally(struct doze *doze, const struct tally_key *key, const union tally *value);

/* Call before each sweep. True if the last showed signs of life. */
bool doze_has_stirred(struct doze *doze);
