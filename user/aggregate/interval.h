/* What one sweep added, for every watched process. */
#pragma once

#include "aggregate/process_state.h"

struct update {
	struct process_state *process_state;
	struct totals
		*totals; /* NULL while the process is backed off, which none is in a profile */
	bool is_stale;	 /* its resolved events are overdue */
	bool is_last;	 /* it has exited, and no later interval has it */
	/* The interval's totals as plain data, with only the time that has a kind. The interval's
	 * snapshot owns it.
	 */
	const struct process_snapshot *process;
	GArray *events; /* struct process_event: those behind the interval's totals, if its process
			   state keeps them */
};

struct interval {
	unsigned int sweep;   /* counted from 1 */
	double at;	      /* when that began, in seconds since the engine's start */
	bool was_interrupted; /* a Ctrl-C that may have reached the target too is ending the run */
	GArray *updates;      /* struct update, in the order in which the processes were met */
	struct snapshot *snapshot; /* of the time since the last interval */
	/* Whoever judges the interval adds the images that have a finding, for their resolvers to
	 * know.
	 */
	GHashTable *with_findings;
};

struct interval *interval_new(void);
void interval_free(struct interval *interval);

/* Ends the process state's interval, and returns the update's `process`. */
struct process_snapshot *interval_add(struct interval *interval,
				      struct process_state *process_state, bool is_stale,
				      bool is_last);

/* Leaves the totals as they are. `still` is from process_state_still_snapshot. */
void interval_add_backed_off(struct interval *interval, struct process_state *process_state,
			     const struct process_snapshot *still);

/* Moves an update from another interval, which keeps it without its totals and its events. */
void interval_take(struct interval *interval, struct update *update);

/* Maps the pid of each process whose last interval this is to its nearest ancestor that remains, or
 * 0.
 */
GHashTable *interval_heirs(const struct interval *interval);

/* Keeps orphans in their family, where the kernel gives them to init. Call once all are added. */
void interval_adopt_orphans(const struct interval *interval);
