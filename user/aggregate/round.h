/* What one sweep added, for every watched process. */
#pragma once

#include "aggregate/ledger.h"

struct update {
	struct ledger *ledger;
	struct account *page; /* NULL while the process dozes, which none does in a profile */
	bool is_stale;	      /* its reading is overdue */
	bool is_last;	      /* it has exited, and no later round has it */
	/* The page as plain data, with only the time that has a kind. The round's snapshot owns it.
	 */
	const struct process_snapshot *process;
	GArray *events; /* struct process_event: those behind the page, if its ledger keeps them */
};

struct round {
	unsigned int sweep;   /* counted from 1 */
	double at;	      /* when that began, in seconds since the engine's start */
	bool was_interrupted; /* a Ctrl-C that may have reached the target too is ending the run */
	GArray *updates;      /* struct update, in the order in which the processes were met */
	struct snapshot *snapshot; /* of the time since the last round */
	/* Whoever judges the round adds the images that have a finding, for their readers to know.
	 */
	GHashTable *with_findings;
};

struct round *round_new(void);
void round_free(struct round *round);

/* Turns the ledger's page, and returns the update's `process`. */
const struct process_snapshot *round_add(struct round *round, struct ledger *ledger, bool is_stale,
					 bool is_last);

/* Leaves the page as it is. `still` is from ledger_still_snapshot. */
void round_add_dozing(struct round *round, struct ledger *ledger,
		      const struct process_snapshot *still);

/* Maps the pid of each process whose last round this is to its nearest ancestor that remains, or 0.
 */
GHashTable *round_heirs(const struct round *round);

/* Keeps orphans in their family, where the kernel gives them to init. Call once all are added. */
void round_adopt_orphans(const struct round *round);
